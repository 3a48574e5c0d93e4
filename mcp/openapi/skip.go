package openapi

import "fmt"

// A Skip is an operation that could not be converted.
type Skip struct {
	// Name is the name that its tool would have had. Name and Method are empty if the
	// whole path could not be read.
	Name, Method, Path string
	Err                error
}

// String names the operation and the cause.
func (s Skip) String() string {
	if s.Method == "" {
		return fmt.Sprintf("%s: %v", s.Path, s.Err)
	}
	return fmt.Sprintf("%s (%s %s): %v", s.Name, s.Method, s.Path, s.Err)
}
