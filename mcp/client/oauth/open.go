package oauth

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// browserTimeout is how long the user has to sign in.
const browserTimeout = 5 * time.Minute

// openBrowser passes the URL as one argument, never through a shell. If there is no
// browser, the user can still follow the printed URL.
func openBrowser(_ context.Context, page string) error {
	fmt.Fprintf(os.Stderr, "To sign in, open this page in a browser:\n\n  %s\n\n", page)
	cmd := exec.Command("xdg-open", page)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", page)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", page)
	}
	_ = cmd.Run()
	return nil
}
