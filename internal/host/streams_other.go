//go:build !unix && !windows

package host

import "os"

// SurviveBrokenPipes does nothing where there is no SIGPIPE.
func SurviveBrokenPipes() {}

// IsBrokenPipe is false where the system does not tell.
func IsBrokenPipe(error) bool { return false }

func hasNoReader(*os.File) bool { return false }
func hasNoWriter(*os.File) bool { return false }
