package clientside_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// A published is a server from npm, and requests that leave its data as they found it.
type published struct {
	name     string
	command  client.Command
	requests []request
}

// A request's result must hold a text, so that two equal failures are no match.
type request struct{ method, name, args, holds string }

func tool(name, args, holds string) request {
	return request{protocol.MethodCallTool, name, args, holds}
}

func resource(uri, holds string) request {
	return request{method: protocol.MethodReadResource, name: uri, holds: holds}
}

func publishedServers(t *testing.T, dir string) []published {
	node := func(script string, args ...string) client.Command {
		return client.Command{
			Path: harness.Node(t), Args: append([]string{filepath.Join(harness.Dir(), "node_modules", script)}, args...), Dir: dir, Stderr: io.Discard,
			Env: append(os.Environ(), "MEMORY_FILE_PATH="+filepath.Join(dir, "memory.jsonl")),
		}
	}
	reference := func(name string, args ...string) client.Command {
		return node("@modelcontextprotocol/server-"+name+"/dist/index.js", args...)
	}
	for name, text := range map[string]string{"eslint.config.mjs": `export default [{rules: {"no-unused-vars": "error"}}]`, "app.js": "const spare = 1"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	note := fmt.Sprintf(`{"path":%q`, filepath.Join(dir, "note.txt"))
	return []published{
		{"everything", reference("everything"), []request{
			tool("echo", `{"message":"héllo 🌍"}`, "héllo 🌍"),
			tool("get-sum", `{"a":"two"}`, `"isError":true`),
			tool("get-tiny-image", `{}`, "image/png"),
			tool("get-annotated-message", `{"messageType":"error","includeImage":true}`, "priority"),
			tool("get-structured-content", `{"location":"Chicago"}`, "temperature"),
			tool("get-resource-links", `{"count":2}`, "resource_link"),
			tool("get-roots-list", `{}`, "project"),
			tool("trigger-sampling-request", `{"prompt":"hi"}`, "a sampled reply"),
			tool("trigger-elicitation-request", `{}`, "Ada Lovelace"),
			tool("trigger-url-elicitation", `{"url":"https://example.com/pay","elicitationId":"1"}`, "completed"),
			resource("demo://resource/static/document/features.md", "Features"),
			{protocol.MethodGetPrompt, "args-prompt", `{"city":"Oslo"}`, "Oslo"},
		}},
		{"files", reference("filesystem"), []request{ // It has no folder but the caller's root.
			tool("list_allowed_directories", `{}`, filepath.Base(dir)),
			tool("write_file", note+`,"content":"línea\n"}`, "Successfully"),
			tool("read_text_file", note+`}`, "línea"),
			tool("read_media_file", note+`}`, "bMOtbmVh"),
			tool("read_text_file", fmt.Sprintf(`{"path":%q}`, filepath.Dir(dir)), "Access denied"),
		}},
		{"memory", reference("memory"), []request{
			tool("create_entities", `{"entities":[{"name":"Ada","entityType":"person","observations":["counts"]}]}`, "counts"),
			tool("search_nodes", `{"query":"count"}`, "person"),
			tool("delete_entities", `{"entityNames":["Ada"]}`, "deleted"),
		}},
		{"thinking", reference("sequential-thinking"), []request{ // It counts the thoughts of its one caller.
			tool("sequentialthinking", `{"thought":"a","thoughtNumber":1,"totalThoughts":2,"nextThoughtNeeded":true}`, `"thoughtHistoryLength":1`),
			tool("sequentialthinking", `{"thought":"b","thoughtNumber":2,"totalThoughts":2,"nextThoughtNeeded":false}`, `"thoughtHistoryLength":2`),
		}},
		{"budget", reference("budget-allocator", "--stdio"), []request{
			tool("get-budget-data", `{}`, "structuredContent"),
			resource("ui://budget-allocator/mcp-app.html", "profile=mcp-app"),
		}},
		{"redis", reference("redis", harness.StartRedis(t).URL()), []request{
			tool("set", `{"key":"k","value":"välue"}`, "Successfully"),
			tool("get", `{"key":"k"}`, "välue"),
			tool("delete", `{"key":"k"}`, "deleted"),
		}},
		{"eslint", node("@eslint/mcp/src/mcp-cli.js"), []request{
			tool("lint-files", fmt.Sprintf(`{"filePaths":[%q]}`, filepath.Join(dir, "app.js")), "no-unused-vars"),
		}},
	}
}

// capable returns the options of a client that takes every question, and shows Apps.
func capable(v protocol.Version, root string) *client.Options {
	return &client.Options{
		Version: v, MaxRounds: 4,
		Capabilities: protocol.ClientCapabilities{
			Roots: protocol.Fields{}, Sampling: protocol.Fields{}, Elicitation: protocol.Fields{"form": []byte("{}"), "url": []byte("{}")},
			Extensions: map[string]protocol.Fields{"io.modelcontextprotocol/ui": {"mimeTypes": []byte(`["text/html;profile=mcp-app"]`)}},
		},
		Answer: func(_ context.Context, q protocol.InputRequest) (any, error) {
			switch {
			case q.Method == protocol.MethodListRoots:
				return protocol.ListRootsResult{Roots: []protocol.Root{{URI: (&url.URL{Scheme: "file", Path: root}).String(), Name: "project"}}}, nil
			case q.Method == protocol.MethodCreateMessage:
				return json.RawMessage(`{"role":"assistant","model":"m","content":{"type":"text","text":"a sampled reply"}}`), nil
			case strings.Contains(string(q.Params), `"mode":"url"`):
				return protocol.ElicitResult{Action: protocol.ActionAccept}, nil
			}
			return json.RawMessage(`{"action":"accept","content":{"name":"Ada Lovelace"}}`), nil
		},
	}
}

type object = map[string]any

var lists = map[string]string{
	protocol.MethodListTools: "tools", protocol.MethodListPrompts: "prompts",
	protocol.MethodListResources: "resources", protocol.MethodListTemplates: "resourceTemplates",
}

// lists returns each list as the server wrote it, by its method.
func (u user) lists() map[string][]object {
	got, offers := map[string][]object{}, u.c.Server().Capabilities
	for method, member := range lists {
		if member == "prompts" && offers.Prompts == nil || strings.HasPrefix(member, "resource") && offers.Resources == nil {
			continue
		}
		for entry, err := range client.List[object](u.Context(), u.c, method, member, nil) {
			if err != nil {
				u.Fatal(err)
			}
			got[method] = append(got[method], *entry)
		}
	}
	return got
}

// results returns each result as the server wrote it, less what only the modern era adds.
func (u user) results(requests []request) (results []object) {
	for _, r := range requests {
		params := object{"uri": r.name}
		if r.method != protocol.MethodReadResource {
			params = object{"name": u.prefix + r.name, "arguments": json.RawMessage(r.args)}
		}
		var result object
		err := u.c.Call(u.Context(), r.method, params, &result, nil)
		u.gets(r.holds)(result, err)
		if meta, ok := result["_meta"].(object); ok {
			if delete(meta, protocol.MetaServerInfo); len(meta) == 0 {
				delete(result, "_meta")
			}
		}
		for _, member := range []string{"resultType", "ttlMs", "cacheScope"} {
			delete(result, member)
		}
		results = append(results, result)
	}
	return results
}

// prefixed returns entries as the server of all upstreams names them.
func prefixed(server, method string, entries []object) (renamed []object) {
	for _, entry := range entries {
		copied := object{}
		for key, value := range entry {
			if key == "name" && (method == protocol.MethodListTools || method == protocol.MethodListPrompts) {
				value = fmt.Sprint(server, "__", value)
			}
			copied[key] = value
		}
		renamed = append(renamed, copied)
	}
	return renamed
}

func wantSame(t *testing.T, what string, direct, relayed any) {
	t.Helper()
	// The gateway runs the tasks of 2025-11-25 itself, so it does not list "execution".
	execution := cmpopts.IgnoreMapEntries(func(key string, _ any) bool { return key == "execution" })
	if diff := cmp.Diff(direct, relayed, execution); diff != "" {
		t.Errorf("%s (-direct +gateway):\n%.3000s", what, diff)
	}
}

// signedIn serves srv over HTTP to a user of its own.
func signedIn(t *testing.T, srv *mcp.Server) client.HTTP {
	h := transport.NewHTTPHandler(srv, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.ServeHTTP(w, r.WithContext(mcp.ContextWithCaller(r.Context(), &mcp.Caller{Subject: t.Name()})))
	}))
	t.Cleanup(web.Close)
	return client.HTTP{URL: web.URL}
}

func openGateway(t *testing.T, upstreams ...gateway.Upstream) *gateway.Gateway {
	g, err := gateway.New("gateway", "1", upstreams, &gateway.Options{Server: mcp.Options{Logger: slog.New(slog.DiscardHandler)}, ListTimeout: 30 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(t.Context()) }) // The context has ended, so nothing is waited for.
	return g
}

func TestPublishedServersAreTheSameThroughTheGateway(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	servers := publishedServers(t, dir)
	var upstreams []gateway.Upstream
	listed, results, instructions := map[string]map[string][]object{}, map[string][]object{}, map[string]string{}
	merged := map[string][]object{}
	for _, s := range servers {
		upstreams = append(upstreams, gateway.Upstream{Name: s.name, Endpoint: s.command, Relay: true})
		u := connect(t, s.command, capable("", dir))
		if s.name == "files" { // It asks for roots in its own time.
			eventually(t, func() bool {
				r, err := u.call("list_allowed_directories", `{}`)
				return err != nil || strings.Contains(r.Content[0].Text, dir)
			})
		}
		results[s.name], listed[s.name], instructions[s.name] = u.results(s.requests), u.lists(), u.c.Server().Instructions
		for method, entries := range listed[s.name] {
			merged[method] = slices.Concat(merged[method], prefixed(s.name, method, entries))
		}
		t.Logf("%s speaks %s and has %d tools", s.name, u.c.Server().Version, len(listed[s.name][protocol.MethodListTools]))
		u.c.Close()
	}

	for _, v := range []protocol.Version{legacy, modern} {
		t.Run(string(v)+"/all", func(t *testing.T) {
			u := connect(t, signedIn(t, openGateway(t, upstreams...).Server()), capable(v, dir))
			wantSame(t, "lists", merged, u.lists())
			for _, s := range servers {
				u.prefix = s.name + "__"
				wantSame(t, s.name, results[s.name], u.results(s.requests))
			}
			u.prefix = "everything__"
			u.gets("Research Report")(u.call("simulate-research-query", `{"topic":"tenons"}`)) // It needs the tasks of 2025-11-25.
		})
		for i, s := range servers {
			t.Run(string(v)+"/"+s.name, func(t *testing.T) {
				u := connect(t, signedIn(t, openGateway(t, upstreams[i]).Scoped(s.name)), capable(v, dir))
				wantSame(t, "instructions", instructions[s.name], u.c.Server().Instructions)
				wantSame(t, "results", results[s.name], u.results(s.requests))
				wantSame(t, "lists", listed[s.name], u.lists())
			})
		}
	}
}

func TestCallersOfAStatefulServerAreKeptApart(t *testing.T) {
	thinking := publishedServers(t, t.TempDir())[3]
	g := openGateway(t, gateway.Upstream{Name: thinking.name, Endpoint: thinking.command})
	for _, v := range []protocol.Version{legacy, modern} {
		for _, name := range []string{"ada", "bo"} {
			t.Run(string(v)+"/"+name, func(t *testing.T) {
				connect(t, signedIn(t, g.Scoped(thinking.name)), &client.Options{Version: v}).results(thinking.requests)
			})
		}
	}
}
