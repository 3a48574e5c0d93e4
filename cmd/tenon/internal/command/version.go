package command

import "runtime/debug"

// Version returns the version of Tenon that the program was built from: a tag, or a
// pseudo-version that ends in the commit. It is "devel" if Go recorded none, as with
// "go run" in a clone.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return devel
	}
	return versionOf(&info.Main)
}

const devel = "devel"

func versionOf(m *debug.Module) string {
	if m.Replace != nil { // The version that go.mod requires is not the one that was built.
		m = m.Replace
	}
	if m.Version == "" || m.Version == "(devel)" {
		return devel
	}
	return m.Version
}
