package command

import (
	"errors"
	"fmt"
	"io"
)

// StatusUsage is the exit status for a mistake in the command line.
const StatusUsage = 2

// An exitError chooses the exit status. With any other error it is 1.
type exitError struct {
	error
	status  int
	unknown bool
}

func (e *exitError) Unwrap() error { return e.error }

// errSilent stands for a failure that needs no message.
var errSilent = errors.New("the command failed")

// Exit gives err an exit status. If err is nil, the program exits without a message.
func Exit(status int, err error) error {
	if err == nil {
		err = errSilent
	}
	return &exitError{error: err, status: status}
}

// Usagef reports a mistake in the command line.
func Usagef(format string, args ...any) error { return Exit(StatusUsage, fmt.Errorf(format, args...)) }

// Unknownf is [Usagef] for a flag or a name that is not understood, as happens after a
// mistyped command.
func Unknownf(format string, args ...any) error {
	return &exitError{error: fmt.Errorf(format, args...), status: StatusUsage, unknown: true}
}

// IsUsage reports whether err is a mistake in the command line.
func IsUsage(err error) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.status == StatusUsage
}

// IsUnknown reports whether err came from [Unknownf].
func IsUnknown(err error) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.unknown
}

// Report prints how a command failed, if it did, and returns the exit status.
func Report(stderr io.Writer, err error) int {
	if err == nil {
		return 0
	}
	if !errors.Is(err, errSilent) {
		fmt.Fprintln(stderr, "tenon:", Printable(err.Error()))
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	return 1
}
