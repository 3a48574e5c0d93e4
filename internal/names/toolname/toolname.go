// Package toolname says which names a tool may have.
package toolname

import "regexp"

var (
	allowed  = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)
	portable = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

// Allowed reports whether the specification allows name.
func Allowed(name string) bool { return allowed.MatchString(name) }

// Portable reports whether every known client accepts name.
func Portable(name string) bool { return portable.MatchString(name) }
