package config_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

func summary(s *config.Server) string {
	if c, ok := s.Endpoint.(client.Command); ok {
		return fmt.Sprintf("%s %q K=%s", c.Path, c.Args, variable(s, "K"))
	}
	web := s.Endpoint.(client.HTTP)
	return fmt.Sprint(web.URL, " ", web.Header, " ", web.SSE)
}

func TestEachClientsShape(t *testing.T) {
	const (
		local  = `"command": "run", "args": ["-y", 8], "env": {"K": "v"}`
		remote = `"https://example.com/mcp", "headers": {"x-key": "v"}`
	)
	for want, files := range map[string][]string{
		`run ["-y" "8"] K=v`: {
			entry(local),
			entry(local + `, "type": "local", "tools": ["*"]`),
			entry(local + `, "transportType": "stdio", "url": "https://example.com", "autoApprove": [], "disabled": false`),
			entry(local + `, "url": ""`),
			entry(`"transport": {"type": "stdio", ` + local + `}, "disabled": false`),
			`{"s": {"transport": {` + local + `}}}`,
			entry(`"command": "run -y 8", "env": {"K": "v"}`),
			`{"inputs": [], "servers": {"s": {"type": "stdio", ` + local + `}}}`,
			`{"mcp": {"servers": {"s": {` + local + `}}}}`,
			`{"context_servers": {"s": {"source": "custom", ` + local + `}}}`,
			`{"context_servers": {"s": {"command": {"path": "run", "args": ["-y", "8"], "env": {"K": "v"}}}}}`,
			`{"mcp": {"s": {"type": "local", "command": ["run", "-y", "8"], "environment": {"K": "v"}, "enabled": true}}}`,
			`{"augment.advanced": {"mcpServers": [{"name": "s", ` + local + `}]}}`,
			`"mcpServers": {"s": {` + local + `}}`,
			`{"s": {` + local + `, "working_directory": null}}`,
			`{` + local + `}`,
		},
		"https://example.com/mcp map[X-Key:[v]] false": {
			entry(`"url": ` + remote),
			entry(`"serverUrl": ` + remote),
			entry(`"httpUrl": ` + remote),
			entry(`"transport": {"type": "streamableHttp", "url": ` + remote + `}`),
			entry(`"type": "streamableHttp", "command": "x", "url": ` + remote),
			entry(`"url": "https://example.com/mcp", "requestInit": {"headers": {"X-Key": "v"}}`),
			`{"mcp": {"s": {"type": "remote", "oauth": false, "url": ` + remote + `}}}`,
		},
		"https://example.com/mcp map[X-Key:[v]] true": {
			entry(`"type": "sse", "url": ` + remote),
			entry(`"transportType": "sse", "url": ` + remote),
			entry(`"transport": {"type": "sse", "url": ` + remote + `}`),
		},
	} {
		for _, file := range files {
			if s := mustRead(t, file); summary(s) != want || len(s.Warnings) > 0 {
				t.Errorf("%s:\n got %s %v\nwant %s", file, summary(s), s.Warnings, want)
			}
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "{\n\"mcpServers\": {\n\"s\": {\"command\": \"run\", \"args\": [\"café\"]}\n}\n}"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"comments":        "/* mine */" + strings.ReplaceAll(clean, "\n", " // note\n") + " // end",
		"trailing commas": strings.ReplaceAll(clean, "]}\n}", ",],},\n},"),
	} {
		if got := summary(mustRead(t, content)); got != `run ["café"] K=(unset)` {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestMistakesHaveTheirPlace(t *testing.T) {
	for content, want := range map[string]string{
		"":                                     "the file is empty",
		"[]":                                   "want an object",
		strings.Repeat("[", 1<<20):             "more than 250000 objects",
		`{"mcpServers": [{"command": "x"}]}`:   "/mcpServers: want an object with a key",
		`{"mcpServers": {"s": "x"}}`:           "/mcpServers/s: want an object",
		`{"servers": {"t": {"command": "x"}}}`: `no server is named "s"; there are ["t"]`,
		`"servers": {"s": {}}`:                 `:1:18: /servers/s: a server needs either`,
		`{"mcpServers": {"s": {}}, "servers": {"s": {}}}`: `/servers/s: another server is named "s"`,

		"[mcp_servers.s]\ncommand = \"SECRET\"\n":    "TOML, which is not read",
		"\ufeff# Mine\r\n\r\nmodel = \"SECRET\"\r\n": "TOML, which is not read",
		"# a = b\n{}": "line 1, column 1",

		entry(`"command": "x", "args": "-y"`):                                    ":1:47: /mcpServers/s/args: want a list",
		entry(`"command": "x", "args": [{}]`):                                    "/args/0: want a string",
		entry(`"command": "x", "command": "y"`):                                  "duplicate",
		entry(`"command": []`):                                                   "/command: want a program",
		entry(`"command": "C:\Users\SECRET"`):                                    `line 1, column 34: invalid string; keep it on one line, and write a backslash as \\`,
		entry(`"command": SECRET`):                                               "put text in straight double quotes",
		entry(`"command": "x", "args": ["\u0000"]`):                              "NUL",
		entry(`"command": "x", "env": {"A=B": ""}`):                              "want the name of a variable",
		entry(`"command": "x", "disabled": "yes"`):                               "/disabled: want true or false",
		entry(`"command": "x", "disabled": true`):                                `/disabled: this disables the server "s"`,
		entry(`"command": "x", "timeout": -1`):                                   "cannot be negative",
		entry(`"command": "x", "timeout": "soon"`):                               "/timeout: want a number, or a duration",
		entry(`"url": "SECRET@localhost:1"`):                                     "/url: want a URL",
		entry(`"url": "http://a", "httpUrl": "http://b"`):                        `/httpUrl: "url" sets the same thing`,
		entry(`"url": "http://a", "headers": {"X": "SECRET\n2"}`):                "/headers/X: want a name",
		entry(`"url": "https://a", "oauth": {"clientSecret": "SECRET"}`):         `/oauth: "clientSecret" needs "clientId"`,
		entry(`"url": "https://a", "oauth": {"assumePkce": true}`):               `/oauth: "assumePkce" needs "issuer"`,
		entry(`"url": "https://a", "oauth": {"redirectUri": "cursor://SECRET"}`): `/oauth: "redirectUri" must be http on loopback`,
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.100s:\n got %v\nwant %s", content, err, want)
		}
	}
}

func TestOneBadEntryLeavesTheOthers(t *testing.T) {
	f, err := load(t, `{"theme": "dark", "context_servers": {"s": {"command": "x"}, "bad": {"url": "${NOT_SET_ANYWHERE}"}, "ext": {"settings": {}}}}`)
	if err != nil {
		t.Fatal(err)
	}
	_, bad := f.Server("bad")
	if _, err := f.Server("s"); err != nil || bad == nil || !slices.Equal(f.Names(), []string{"bad", "s"}) || len(f.Warnings) != 2 {
		t.Errorf("got %v, %v, %v, %v", err, bad, f.Names(), f.Warnings)
	}
}

func TestNoServerVanishesSilently(t *testing.T) {
	const s = `{"command": "x"}`
	for _, c := range []struct{ content, names, warning string }{
		{`"mcp": {"servers": {"a": ` + s + `}, "b": ` + s + `, "timeout": {"startup": 5000}, "inputs": []}`, "a b", ""},
		{`"mcp": {"timeout": ` + s + `, "servers": ` + s + `}`, "servers timeout", ""},
		{`"mcpServers": {"a": ` + s + `}, "servers": {"b": ` + s + `}, "context_servers": {"c": ` + s + `}, "mcp": {"d": ` + s + `}`, "a b c d", ""},
		{`"mcp": {"servers": {"a": ` + s + `}, "a": ` + s + `}`, "a", "/mcp/a: ignored: the server of this name"},
		{`"mcp": {"servers": {"a": ` + s + `}, "b": {"comand": "x"}}`, "a", "/mcp/b: ignored"},
		{`"mcp": {"a": ` + s + `, "b": "npx SECRET"}`, "a", "/mcp/b: ignored"},
		{`"mcpServers": {"a": ` + s + `}, "b": ` + s, "a", "/b: ignored: if this is a server"},
		{`"mcpServers": {"a": ` + s + `}, "agent": ` + s, "a", "/agent: ignored: if this is a server"},
		{`"mcpServers": {"a": ` + s + `}, "mcp": {"command": "x", "env": {}}`, "a", "/mcp: ignored: if this is a server"},
		{`"mcpServers": {"a": ` + s + `}, "b": 1, "c": "SECRET"`, "a", `/b: ignored, as are ["c"]`},
	} {
		f, err := load(t, c.content)
		if err != nil {
			t.Fatalf("%s: %v", c.content, err)
		}
		warned := fmt.Sprint(f.Warnings)
		if strings.Join(f.Names(), " ") != c.names || len(f.Warnings) != min(len(c.warning), 1) || !strings.Contains(warned, c.warning) || strings.Contains(warned, "SECRET") {
			t.Errorf("%s: got %v, %v", c.content, f.Names(), warned)
		}
	}
}

func TestClaudeCodesProjectReplacesTheUsersServer(t *testing.T) {
	project := t.TempDir()
	t.Chdir(filepath.Dir(write(t, project, "src/main.go", "")))
	f, err := load(t, fmt.Sprintf(`{"mcpServers": {"s": {"command": "user"}, "off": {"command": "x"}}, "projects": {
		%q: {"mcpServers": {"s": {"command": "local"}}, "disabledMcpServers": ["off"], "allowedTools": []},
		"/elsewhere": {"mcpServers": {"other": {"command": "x"}}}}}`, filepath.ToSlash(project)))
	if err != nil {
		t.Fatal(err)
	}
	if s, err := f.Server("s"); err != nil || s.Endpoint.(client.Command).Path != "local" || len(f.Names()) != 1 {
		t.Errorf("got %+v, %v, %v", s, err, f.Names())
	}
}

func TestTimeoutUnits(t *testing.T) {
	for members, want := range map[string]string{
		`"timeout": 60`:                                  "1m0s 0",
		`"timeout": 30000`:                               "30s 0",
		`"timeout": 1800, "autoApprove": []`:             "30m0s 0",
		`"timeout": 1800, "transport": {"command": "x"}`: "30m0s 1",
		`"timeout": 1800`:                                "1.8s 1",
		`"timeout": "90s"`:                               "1m30s 0",
		`"timeout": 1e30`:                                "876000h0m0s 0",
		`"timeout": null`:                                "0s 0",
	} {
		if s := mustRead(t, entry(`"command": "x", `+members)); fmt.Sprint(s.Timeout, len(s.Warnings)) != want {
			t.Errorf("%s: got %v, %v", members, s.Timeout, s.Warnings)
		}
	}
}

func TestOAuthSpellings(t *testing.T) {
	for members, want := range map[string]string{
		`"oauth": true`: "  [] ",
		`"oauth": {"clientId": "id", "callbackPort": 8080, "scopes": "a b"}`:                      "id  [a b] http://localhost:8080/callback",
		`"auth": {"CLIENT_ID": "id", "CLIENT_SECRET": "s", "scopes": ["a", "b"]}`:                 "id s [a b] ",
		`"oauth": {"enabled": true, "clientId": "id", "redirectUri": "http://localhost:7777/cb"}`: "id  [] http://localhost:7777/cb",
	} {
		o := mustRead(t, entry(`"url": "https://example.com", `+members)).OAuth
		if got := fmt.Sprintf("%s %s %v %s", o.ClientID, o.ClientSecret, o.Scopes, o.RedirectURL); got != want {
			t.Errorf("%s: got %q", members, got)
		}
	}
	if o := mustRead(t, entry(`"url": "https://example.com", "oauth": {"issuer": "https://a", "assumePKCE": true}`)).OAuth; o.Issuer != "https://a" || !o.AssumePKCE {
		t.Errorf("got %+v", o)
	}
	if s := mustRead(t, entry(`"url": "https://example.com", "oauth": false`)); s.OAuth != nil || !s.NoOAuth {
		t.Errorf("got %+v", s)
	}
}

func TestAProgramsOwnSettings(t *testing.T) {
	t.Setenv("MY_KEY", `a"${b}`)
	type limits struct {
		MaxCalls int
		Wait     time.Duration
		Key      string
	}
	for section, want := range map[string]string{
		`{"max_calls": 2, "wait": "1m", "key": "${MY_KEY}"}`: `{2 1m0s a"${b}} <nil>`,
		`{"maxCals": 2}`:    "/limits/maxCals: unknown setting; the settings here are maxCalls, wait, key",
		`{"maxCalls": "x"}`: ":1:25: /limits/maxCalls: want a whole number",
		`{"wait": 5}`:       `/limits/wait: want a duration such as "30s"`,
	} {
		f, err := config.Load(write(t, t.TempDir(), "f", `{"limits": `+section+`}`), &config.Options{Keys: []string{"limits"}})
		if err != nil || len(f.Warnings) > 0 {
			t.Fatal(f, err)
		}
		var l limits
		err = f.Root.Get("limits").Decode(&l)
		if got := fmt.Sprint(l, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s", section, got)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(entry(`"command": "sh", "args": ["-c", "$A ${B:-c}"], "env": {"A": "${B}", "B": "~"}, "timeout": 5, "tools": ["*"]`), "A='b'\n")
	f.Add(`{"inputs": [{"id": "a", "default": "b"}], "servers": {"s": {"url": "http://a/${input:a}", "envFile": "env", "oauth": {}}}}`, "# c\nexport A=\"\\n\"")
	f.Add(`"mcp": {"s": {"command": ["x"]}}, "permissions": {"deny": ["Mcp(s:*)"]}, "allowedMcpServers": [{"serverName": "s"}]`, "")
	f.Add(`"mcp": {"s": {"transport": {"command": "x"}}, "timeout": {"execution": 1}}, "permissions": [{"action": "s_?*", "resource": "*", "effect": "deny"}],
		"policies": [{"action": "tool.use", "resource": "s_a:*", "effect": "deny"}]`, "a")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content, env string) {
		if strings.Contains(content, `\u`) || strings.Contains(strings.ToLower(strings.ReplaceAll(content, `"envFile": "env"`, "")), "file") {
			t.Skip("it could name a file outside the test's folder")
		}
		write(t, dir, "env", env)
		file, err := config.Load(write(t, dir, "s.json", content), nil)
		if err != nil {
			return
		}
		for _, name := range file.Names() {
			if s, err := file.Server(name); err == nil && s.Endpoint == nil {
				t.Errorf("%q has no endpoint", name)
			} else if err == nil {
				s.Allows(env)
			}
		}
	})
}
