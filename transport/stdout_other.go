//go:build !unix

package transport

import "os"

// claimStdout returns the real standard output, and points os.Stdout at standard
// error. Code that took its copy of os.Stdout earlier is not caught.
func claimStdout() (out *os.File, restore func(), err error) {
	out, os.Stdout = os.Stdout, os.Stderr
	return out, func() { os.Stdout = out }, nil
}
