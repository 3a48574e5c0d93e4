package gatewaycmd

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/cmd/tenon/internal/serve"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

const (
	ownerKey = "owner-0123456789"
	fileKeys = `, "apiKeys": {"ada": {"key": "ada-0123456789ab", "allow": ["*"]}, "bo": {"key": "bo-0123456789abc", "allow": ["*"]}}`
	proxied  = `, "allowedHosts": ["localhost", "mcp.example.com"]`
)

// oneChild returns a file with the server "a", and more members.
func oneChild(members string) string {
	return `{"mcpServers": {"a": ` + child("") + `}` + members + `}`
}

// checkFile runs -check, which listens nowhere.
func checkFile(t *testing.T, addr, content string, open bool) error {
	p := &program{path: filepath.Join(t.TempDir(), "mcp.json"), log: slog.New(slog.DiscardHandler)}
	save(t, p.path, content)
	return run(t.Context(), p, options{serving: serve.Flags{HTTP: addr, Open: open}, check: true}, io.Discard)
}

func TestTheNetworkIsServedUncheckedOnlyOnPurpose(t *testing.T) {
	for _, addr := range []string{"", "80", ":80", "127.0.0.2:80", "[::1]:80", "localhost:80"} {
		if err := checkFile(t, addr, oneChild(`, "allowedHosts": ["LOCALHOST:80", "[::1]", "app.localhost"]`), false); err != nil {
			t.Errorf("%q: %v", addr, err)
		}
	}
	for addr, members := range map[string]string{
		"0.0.0.0:80": "", "[::]:80": "", "[]:80": "", "192.168.1.5:80": "", ":80": proxied, "80": `, "allowedHosts": ["*"]`,
	} {
		err := checkFile(t, addr, oneChild(members), false)
		for _, way := range []string{serve.KeyVariable, "apiKeys", "jwt", "-open"} {
			if !strings.Contains(fmt.Sprint(err), way) {
				t.Errorf("%s%s: got %v, want a refusal that names %s", addr, members, err, way)
			}
		}
		if err := checkFile(t, addr, oneChild(members), true); err != nil {
			t.Errorf("%s with -open: %v", addr, err)
		}
		if err := checkFile(t, addr, oneChild(members+fileKeys), false); err != nil {
			t.Errorf("%s with keys: %v", addr, err)
		}
	}
}

func TestTheKeyFromTheEnvironment(t *testing.T) {
	for _, bad := range []string{"secret", " \n", "secret with spaces in it", "ada-0123456789ab"} {
		t.Setenv(serve.KeyVariable, bad)
		if err := fmt.Sprint(checkFile(t, ":80", oneChild(fileKeys), true)); !strings.Contains(err, serve.KeyVariable) || strings.Contains(err, bad) {
			t.Errorf("%q: got %v", bad, err)
		}
	}
	t.Setenv(serve.KeyVariable, ownerKey+"\n")
	if err := checkFile(t, "0.0.0.0:80", oneChild(""), false); err != nil {
		t.Error(err)
	}
	g := startGateway(t, oneChild(proxied+fileKeys), "-open")
	g.reload(oneChild(proxied), "msg=reloaded")
	if _, err := g.dial("/mcp", ""); err == nil {
		t.Error("a caller got in without the key")
	}
	if got := call(t, g.connect("/mcp", ownerKey), "a__delete_all", nil) + call(t, g.connect("/mcp/a", ownerKey), "delete_all", nil); got != "deleteddeleted" {
		t.Error(got)
	}
	g.lines.await(t, `line="hello from the child"`, 1)
	if strings.Contains(g.lines.String(), ownerKey) {
		t.Error("the subprocess has the key")
	}
}

func TestAReloadOpensNothing(t *testing.T) {
	g := startGateway(t, oneChild(proxied+fileKeys))
	g.reload(oneChild(proxied), "the file was not reloaded")
	if _, err := g.dial("/mcp", ""); err == nil {
		t.Error("a caller got in without a key")
	}
	startGateway(t, oneChild("")).reload(oneChild(proxied), "the file was not reloaded")
}

func TestEachCallerHasItsOwnProcess(t *testing.T) {
	g := startGateway(t, `{"mcpServers": {"own": `+child("")+`, "one": `+child(`"shared": true`)+`}`+fileKeys+`}`)
	ada, bo := g.connect("/mcp", "ada-0123456789ab"), g.connect("/mcp", "bo-0123456789abc")
	if call(t, ada, "own__pid", nil) == call(t, bo, "own__pid", nil) || call(t, ada, "one__pid", nil) != call(t, bo, "one__pid", nil) {
		t.Error(`callers share a process only with "shared"`)
	}
}

func TestAProxyOnThisMachineIsKnownByItsHost(t *testing.T) {
	g := startGateway(t, oneChild(proxied), "-open")
	c, err := client.Connect(t.Context(), client.HTTP{URL: g.url + "/mcp", Header: http.Header{"Host": {"mcp.example.com"}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if got := call(t, c, "a__pid", nil); !strings.Contains(got, "authenticate") || refused(call(t, g.connect("/mcp", ""), "a__pid", nil)) {
		t.Error(got)
	}
}

func TestOnlyAReloadThatChangesSomethingIsAnnounced(t *testing.T) {
	g := startGateway(t, oneChild(""))
	sub, err := g.connect("/mcp", "").Subscribe(t.Context(), protocol.SubscriptionFilter{ToolsListChanged: true})
	if err != nil {
		t.Fatal(err)
	}
	g.reload("// A comment.\n"+oneChild(""), "msg=reloaded")
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if change, err := sub.Next(brief); err == nil {
		t.Errorf("got %v", change)
	}
	g.reload(`{"mcpServers": {"a": `+child(`"excludeTools": ["pid"]`)+`}}`, "msg=reloaded")
	if _, err := sub.Next(t.Context()); err != nil {
		t.Error(err)
	}
}
