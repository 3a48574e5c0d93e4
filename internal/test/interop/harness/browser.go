package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
)

// Browser does what a person does to sign in through package signin and Gitea, in
// headless Chromium with a new profile each time.
type Browser struct {
	User User
	// Deny answers the consent page with Deny.
	Deny bool
	// Screenshot, if set, is the PNG file for a picture of the consent page.
	Screenshot string
	// Before, if set, is called before each page is answered, with "consent" for
	// signin's page, and "login" and "grant" for Gitea's.
	Before func(page string)

	node, chromium string
}

// NewBrowser returns a Browser that signs in as user.
func NewBrowser(t testing.TB, user User) *Browser {
	t.Helper()
	return &Browser{User: user, node: Node(t), chromium: testenv.Program(t, "chromium")}
}

// Visit is what a Browser saw.
type Visit struct {
	// Redirect is the client's URL at which the browser arrived. Nothing need listen there.
	Redirect string
	// Consent is the accessibility tree of the consent page.
	Consent string
	// Problems are the console errors and dialogs of the consent page.
	Problems []string
}

// Open signs in from an authorization URL. It fits oauth.Options.Open.
func (b *Browser) Open(ctx context.Context, authURL string) error {
	_, err := b.SignIn(ctx, authURL)
	return err
}

// SignIn follows an authorization URL until the browser arrives at its redirect_uri.
func (b *Browser) SignIn(ctx context.Context, authURL string) (*Visit, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeLimit)
	defer cancel()
	job, _ := json.Marshal(map[string]any{ // Strings always encode.
		"url": authURL, "chromium": b.chromium, "user": b.User, "deny": b.Deny, "screenshot": b.Screenshot,
	})
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, b.node, filepath.Join(Dir(), "harness", "browser.mjs"), string(job))
	cmd.Stderr, cmd.WaitDelay = &stderr, 5*time.Second
	stdin, _ := cmd.StdinPipe() // These fail only once the command has started.
	stdout, _ := cmd.StdoutPipe()
	cmd.Cancel = stdin.Close // The script then closes Chromium.
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var event struct {
		Page string
		Visit
	}
	for events := json.NewDecoder(stdout); events.Decode(&event) == nil && event.Redirect == ""; {
		if b.Before != nil {
			b.Before(event.Page)
		}
		fmt.Fprintln(stdin)
	}
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("the browser: %w\n%s", err, &stderr)
	}
	return &event.Visit, nil
}
