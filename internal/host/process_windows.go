package host

import (
	"os"

	"golang.org/x/sys/windows"
)

// find returns the process that made both pipes, or nil.
func find(in, out *os.File) []process {
	pid := makerOf(in)
	if pid == 0 || pid != makerOf(out) {
		return nil
	}
	h, err := windows.OpenProcess(windows.SYNCHRONIZE, false, pid)
	if err != nil {
		return nil
	}
	if p := handle(h); p.hasExited() { // It only set the pipes up for another.
		p.close()
		return nil
	}
	return []process{handle(h)}
}

// makerOf returns 0 for what is not a pipe.
func makerOf(pipe *os.File) (pid uint32) {
	control(pipe, func(fd uintptr) { _ = windows.GetNamedPipeServerProcessId(windows.Handle(fd), &pid) })
	return pid
}

type handle windows.Handle

func (h handle) hasExited() bool {
	event, err := windows.WaitForSingleObject(windows.Handle(h), 0)
	return err == nil && event == windows.WAIT_OBJECT_0
}

func (h handle) close() { _ = windows.CloseHandle(windows.Handle(h)) }
