// Package login signs the program in to servers, and keeps their tokens between runs.
package login

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/mcp/client/oauth"
)

// A Profile is one way in which the program signs in. Each has its own file, so that a
// gateway's callers never act as an account that the user signed in to from a shell.
type Profile struct {
	// Path is the file of tokens. If it is empty, the profile's default is used.
	Path string
	// OpenPage stands in for the browser if it is set.
	OpenPage func(ctx context.Context, url string) error

	name       string // On the consent page.
	file       string // Earlier releases saved tokens under this name, so it must not change.
	unattended bool
}

// Client returns the profile of a user at a shell. It opens the browser when a server asks.
func Client() *Profile { return &Profile{name: "Tenon CLI", file: "cli-tokens.json"} }

// Gateway returns the profile of a gateway. It never opens a browser by itself, since the
// user of a call is not the one who should sign in.
func Gateway() *Profile {
	return &Profile{name: "Tenon gateway", file: "gateway-tokens.json", unattended: true}
}

// Define adds the flag -tokens to a command's.
func (p *Profile) Define(flags *flag.FlagSet) {
	flags.StringVar(&p.Path, "tokens", "", "keep servers' tokens in this `file` (default: tenon/"+p.file+" in the user's configuration folder)")
}

// Transport returns what signs in to a server that has a URL.
func (p *Profile) Transport(server *config.Server) (*oauth.Transport, error) {
	opts := *cmp.Or(server.OAuth, &oauth.Options{})
	opts.Name, opts.NoPrompt, opts.Open = p.name, p.unattended, p.OpenPage
	switch path, err := p.path(); {
	case p.unattended && opts.ClientCredentials: // It can get a new token at any time.
	case err == nil:
		opts.Store = oauth.File(path)
	case p.unattended: // Tokens in memory serve only a user who can sign in at each run.
		return nil, fmt.Errorf("set -tokens to a file for the tokens of %q: %w", server.Name, err)
	}
	return oauth.New(server.Endpoint.(client.HTTP).URL, &opts)
}

func (p *Profile) path() (string, error) {
	if p.Path != "" {
		return p.Path, nil
	}
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "tenon", p.file), err
}
