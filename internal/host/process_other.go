//go:build !linux && !darwin && !windows

package host

import "os"

func find(_, _ *os.File) []process { return nil }
