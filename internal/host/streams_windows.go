package host

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

// SurviveBrokenPipes does nothing, since Windows has no SIGPIPE.
func SurviveBrokenPipes() {}

// IsBrokenPipe reports whether a write failed because its reader has gone.
func IsBrokenPipe(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE)
}

// hasNoReader is false for what is not a pipe. It waits for a write that is under way.
func hasNoReader(out *os.File) (closed bool) {
	const filePipeLocalInformation, closingState = 24, 4
	var info struct { // FILE_PIPE_LOCAL_INFORMATION
		_     [8]uint32
		state uint32
		_     uint32
	}
	control(out, func(fd uintptr) {
		err := windows.NtQueryInformationFile(windows.Handle(fd), new(windows.IO_STATUS_BLOCK),
			(*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), filePipeLocalInformation)
		closed = err == nil && info.state == closingState
	})
	return closed
}

// hasNoWriter does not ask, since that would wait for the read that is under way. A host
// that find names here also takes the replies.
func hasNoWriter(*os.File) bool { return false }
