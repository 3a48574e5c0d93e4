package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

// rules returns a list of OpenCode's statements, each given as "effect action resource".
func rules(statements ...string) string {
	for i, s := range statements {
		words := append(strings.Fields(s), "*")
		statements[i] = fmt.Sprintf(`{"effect": %q, "action": %q, "resource": %q}`, words[0], words[1], words[2])
	}
	return "[" + strings.Join(statements, ", ") + "]"
}

func openCode(members string) string {
	return `{` + members + `, "mcp": {"servers": {"s": {"type": "local", "command": ["x"]}}}}`
}

func TestOpenCodesRules(t *testing.T) {
	const all = "read write delete_all"
	for _, c := range [][2]string{
		{`"permissions": ` + rules("deny s_delete_all", "deny write", "deny t_read"), "read write"},
		{`"permissions": ` + rules("deny s_*", "allow s_read", "ask s_write"), "read write"},
		{`"permissions": ` + rules("allow s_read", "deny *"), ""},
		{`"permissions": ` + rules("deny *_wr?te", "deny S_READ"), "delete_all"},
		{`"permissions": ` + rules("deny s_*", "allow S_READ", "allow s_write some"), ""},
		{`"permissions": ` + rules("deny * *.env", "deny s_write prod", "deny shell ${X}", "never shell"), "read delete_all"},
		{`"permission": {"*": "deny", "s_read": "allow", "s_write": {"*": "ask"}}`, "read write"},
		{`"permission": "deny"`, ""},
		{`"permissions": ` + rules("allow s_read") + `, "permission": {"s_write": "allow"}, "tools": {"s_*": false}`, ""},
		{`"tools": {"*": true, "s_write": false}, "permission": {"*": "ask", "s_write": "allow"}`, "read delete_all"},
		{`"tools": {"s_write": false, "s_*": true, "S_READ": false, "s_read": true}`, "delete_all"},
		{`"tools": {"*": false, "s_*": true, "s_*e*": false, "s_read": true}`, "read"},
		{`"permission": {"*_all": "deny", "s_d*": "allow", "s_write": {"prod": "deny", "*": "allow"}}`, "read"},
		{`"mode": {"build": {"tools": {"s_write": false}}}`, "read delete_all"},
		{`"policies": ` + rules("deny s_write", "allow s_*", "allow tool.use"), "read delete_all"},
		{`"permissions": ` + rules("allow *") + `, "policies": ` + rules("deny tool.use s_write:*"), "read delete_all"},
		{`"permissions": ` + rules("deny s_read") + `, "policies": ` + rules("deny tool.use", "allow tool.use s_r*", "allow tool.use s_write:*"), "write"},
		{`"policies": ` + rules("deny tool.use s_write", "allow tool.use s_write", "deny tool.use *:*.env", "deny provider.use"), "read delete_all"},
		{`"policies": ` + rules("allow tool.use s_read:*") + `, "experimental": {"policies": ` + rules("deny permission") + `}`, "read"},
		{`"policies": ` + rules("deny mcp.use", "allow mcp.use s"), all},
		{`"agents": {"build": {"permissions": ` + rules("deny s_write") + `}, "plan": {"permissions": ` + rules("deny *") + `}}`, "read delete_all"},
		{`"default_agent": "db", "tools": {"s_w*": false}, "agent": {"db": {"tools": {"s_write": true, "s_read": false}}}`, "delete_all"},
		{`"permissions": ` + rules("deny s_*") + `, "agents": {"build": {"permissions": ` + rules("allow s_read") + `}}`, "read"},
	} {
		if s := mustRead(t, openCode(c[0])); allowed(s) != c[1] || len(s.Warnings) > 0 {
			t.Errorf("%s: got %q, %v", c[0], allowed(s), s.Warnings)
		}
	}
	if s := mustRead(t, openCode(`"agents": {"plan": {"permissions": `+rules("deny s_write")+`}}`)); allowed(s) != all || len(s.Warnings) != 1 {
		t.Errorf("another agent's ban: got %q, %v", allowed(s), s.Warnings)
	}
}

func TestOpenCodeRespellsNames(t *testing.T) {
	f, err := load(t, `{"mcp": {"my db": {"command": ["x"]}}, "permissions": `+rules("deny my_db_drop_table")+`}`)
	if err != nil {
		t.Fatal(err)
	}
	if s, err := f.Server("my db"); err != nil || s.Allows("drop.table") || !s.Bans("drop/table") || !s.Allows("drop-table") {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestOpenCodesExceptionsMakeAListOfAllowedTools(t *testing.T) {
	for list, banned := range map[string]bool{
		rules("deny s_*"): true, rules("deny s_*", "allow s_export"): false, rules("deny *", "allow s_export"): false, rules("deny s_w*", "allow s_export"): true,
	} {
		if s := mustRead(t, openCode(`"permissions": `+list)); s.Allows("wait_for_task") || s.Bans("wait_for_task") != banned {
			t.Errorf("%s: want Bans to be %t", list, banned)
		}
	}
}

func TestOpenCodesRestrictionsAreNeverDropped(t *testing.T) {
	const unenforced = "cannot be enforced"
	for _, c := range [][2]string{
		{`"policies": ` + rules("allow mcp.use s", "deny mcp.use ?"), "/policies/1: this disables"},
		{`"policies": ` + rules("deny integration.use mcp:s"), "/policies/0: this disables"},
		{`"policies": ` + rules("block mcp.use"), `want "allow", "ask" or "deny"`},
		{`"policies": ` + rules("deny t_write"), unenforced},
		{`"policies": {"s_write": "deny"}`, "want a list"},
		{`"policy": ` + rules("deny tool.use"), unenforced},
		{`"experimental": {"permissions": ` + rules("deny s_write") + `}`, unenforced},
		{`"permissions": ` + rules("Deny s_write"), `want "allow", "ask" or "deny"`},
		{`"permissions": ` + rules("deny opencode_read_mcp_resource s:file:*"), unenforced},
		{`"permissions": [{"action": "s_write", "effect": "deny"}]`, `want "action", "resource" and "effect"`},
		{`"permissions": ["s_write"]`, `want "action", "resource" and "effect"`},
		{`"permissions": {"s_write": "deny"}`, unenforced},
		{`"permission": ` + rules("deny s_write"), "want an object"},
		{`"tools": {"s_write": "false"}`, "/tools/s_write: want"},
	} {
		if _, err := read(t, openCode(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s: got %v", c[0], err)
		}
	}
}

func TestOpenCodesFilesAreMerged(t *testing.T) {
	write(t, newHome(t), ".config/opencode/opencode.jsonc", `{"permissions": `+rules("deny s_*")+`, "policies": `+rules("deny tool.use s_write:*")+`,
		"mcp": {"timeout": {"execution": 5000}}}`)
	above := t.TempDir()
	project := filepath.Join(above, "project")
	write(t, above, ".opencode/opencode.json", `{"permissions": `+rules("deny s_delete_all")+`}`)
	content := openCode(`"permissions": ` + rules("allow s_*") + `, "policies": ` + rules("allow tool.use"))
	if s := readAt(t, project, "opencode.json", content); allowed(s) != "read" || s.Timeout.String() != "5s" {
		t.Errorf("got %q, %v", allowed(s), s.Timeout)
	}
	if s := readAt(t, project, "copy.json", content); allowed(s) != "read write delete_all" {
		t.Errorf("a copy: got %q", allowed(s))
	}
}

func TestOpenCodesOtherFilesBanAndDisable(t *testing.T) {
	const server = `"mcp": {"s": {"command": ["x"]}}`
	const off = `"mcp": {"s": {"enabled": false}}`
	for _, c := range []struct{ user, own, nested, want string }{
		{`"permission": {"*": "ask", "s_write": "deny"}`, server + `, "permission": {"*": "allow"}`, "", "read delete_all"},
		{`"permission": {"s_w*": "deny"}`, server + `, "tools": {"s*": true}, "permission": {"s_write": "allow"}`, "", "read delete_all"},
		{"", server + `, "permission": {"s_write": "deny"}`, `"permissions": ` + rules("allow s_write"), "read delete_all"},
		{`"mcp": {"t": {"command": ["x"]}}, "policies": ` + rules("deny t_read", "deny s_write"), server, "", "read delete_all"},
		{"", server, off, "/mcp/s/enabled: this disables"},
		{off, server, "", "/mcp/s/enabled: this disables"},
		{"", server, `"mcp": {"servers": {"s": {"disabled": true}}}`, "/mcp/servers/s/disabled: this disables"},
		{off, `"mcp": {"s": {"command": ["x"], "enabled": true}}`, `"mcp": {"S": {"enabled": false}}`, "read write delete_all"},
	} {
		project := t.TempDir()
		write(t, newHome(t), ".config/opencode/opencode.json", "{"+c.user+"}")
		write(t, project, ".opencode/opencode.json", "{"+c.nested+"}")
		f, err := config.Load(write(t, project, "opencode.json", "{"+c.own+"}"), nil)
		if err != nil {
			t.Fatal(err)
		}
		if s, err := f.Server("s"); err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v", c, err)
		} else if err == nil && allowed(s) != c.want {
			t.Errorf("%v: got %q", c, allowed(s))
		}
	}
}

func TestOpenCodesTimeouts(t *testing.T) {
	for _, c := range []struct{ all, own, want string }{
		{`null`, `{"execution": 600000}`, "0s 0s 10m0s 0"},
		{`null`, `{"startup": 500, "catalog": 2000, "other": 1}`, "500ms 2s 0s 1"},
		{`{"startup": 45000, "catalog": 30000, "execution": 600000}`, `{"catalog": 60000}`, "45s 1m0s 10m0s 0"},
		{`{"catalog": 5000}`, `90000`, "0s 0s 1m30s 0"},
		{`900`, `null`, "0s 900ms 900ms 0"},
	} {
		s := mustRead(t, `{"mcp": {"timeout": `+c.all+`, "s": {"url": "http://a", "timeout": `+c.own+`}}}`)
		r := s.Endpoint.(client.HTTP).Rules
		if got := fmt.Sprint(r.ConnectTimeout, r.ListTimeout, r.CallTimeout, len(s.Warnings)); got != c.want || s.Timeout != r.CallTimeout {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
