package client

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/tenon/tenon/mcp/client/internal/batchargs"
)

// percentVariable holds "%". cmd.exe has no escape for that character on its command
// line, but it does not read a variable's value again.
const percentVariable = "TENON_PERCENT"

// wrapBatchFile makes cmd run a .cmd or .bat file through cmd.exe. Windows would do so by
// itself, but would let "&", "%" and quotes in an argument act as commands.
func wrapBatchFile(cmd *exec.Cmd) error {
	path := cmd.Path
	if !filepath.IsAbs(path) && filepath.VolumeName(path) == "" && strings.IndexAny(path, `\/`) != 0 {
		path = filepath.Join(cmd.Dir, path)
	}
	path, err := filepath.Abs(path) // Also drops final dots and spaces, as Windows does.
	if err == nil {
		path, err = exec.LookPath(path) // Adds the extension.
	}
	if ext := strings.ToLower(filepath.Ext(path)); cmd.Err != nil || err != nil || ext != ".cmd" && ext != ".bat" {
		return nil // Start reports a program that is missing.
	}
	for i, arg := range cmd.Args[1:] {
		if strings.ContainsAny(arg, "\r\n") {
			return fmt.Errorf("argument %d of %s has a line break, which a batch file cannot be given", i+1, cmd.Args[0])
		}
	}
	line := `"` + path + `"` + batchargs.Quote(cmd.Args[1:])
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	if strings.Contains(line, "%") {
		line = strings.ReplaceAll(line, "%", "%"+percentVariable+"%")
		cmd.Env = append(cmd.Environ(), percentVariable+"=%")
	}
	cmd.Path = filepath.Join(system, "cmd.exe")
	cmd.SysProcAttr.CmdLine = `cmd.exe /d /e:on /v:off /s /c "` + line + `"`
	return nil
}
