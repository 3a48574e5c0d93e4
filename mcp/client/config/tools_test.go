package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/client/config"
)

// allowed returns those of three tools that a server may use.
func allowed(s *config.Server) string {
	return strings.Join(slices.DeleteFunc([]string{"read", "write", "delete_all"}, func(tool string) bool { return !s.Allows(tool) }), " ")
}

func TestRulesInAnEntry(t *testing.T) {
	for members, want := range map[string]string{
		`"excludeTools": ["delete_all"]`:                                 "read write",
		`"excludeTools": "write, delete_all"`:                            "read",
		`"excludeTools": ["s__write", "delete_all(now)"]`:                "read",
		`"disabledTools": ["mcp__s__write", "mcp__t__read"]`:             "read delete_all",
		`"disabledTools": ["S/write", "s.read", "t/delete_all"]`:         "delete_all",
		`"excludeTools": ["mcp_*_write", "*__read"]`:                     "delete_all",
		`"excludeTools": ["mcp_*"]`:                                      "",
		`"excludeTools": ["*.txt", "m*", "s_read"]`:                      "read write delete_all",
		`"toolPrefix": "x", "toolTimeout": 5, "options": {"log": false}`: "read write delete_all",
		`"disabledTools": ["DELETE_*"]`:                                  "read write",
		`"disabled_tools": ["write"], "disabledTools": ["read"]`:         "delete_all",
		`"includeTools": ["read", "write"], "excludeTools": ["write"]`:   "read",
		`"includeTools": []`:                                             "",
		`"includeTools": null, "excludeTools": []`:                       "read write delete_all",
		`"tools": ["*"]`: "read write delete_all",
		`"tools": ["read", "write"], "allowedTools": ["r*d", "delete"]`: "read",
		`"autoApprove": ["read"], "alwaysAllow": ["read"]`:              "read write delete_all",
		`"sandboxEnabled": false, "sandbox": {"network": {}}`:           "read write delete_all",
	} {
		if got := allowed(mustRead(t, entry(`"command": "x", `+members))); got != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

func TestRulesForTheWholeFile(t *testing.T) {
	for members, want := range map[string]string{
		`"excludeTools": ["write", "other__read"]`:                            "read delete_all",
		`"tools": {"exclude": ["mcp_s_write", "s__read"], "sandbox": false}`:  "delete_all",
		`"permissions": {"deny": ["mcp__s__write", "mcp__t", "Read(./env)"]}`: "read delete_all",
		`"permissions": {"deny": ["Read", "Write", "Bash(echo ${X})"]}`:       "read write delete_all",
		`"permissions": {"deny": ["mcp__s"], "allow": ["mcp__s__read"]}`:      "",
		`"permissions": {"deny": ["mcp__*"]}`:                                 "",
		`"permissions": {"deny": ["Mcp(*:delete*)", "Mcp(t:read)"]}`:          "read write",
		`"tools": {"s_write": false, "read": false, "s_read": true}`:          "read delete_all",
		`"permission": {"s_delete*": "deny", "s_read": "ask"}`:                "read write",

		`"agent": {"profiles": {"write": {"context_servers": {"s": {"tools": {"write": false}}}}}}`:                   "read delete_all",
		`"agent": {"default_profile": "p", "profiles": {"p": {"context_servers": {"s": {"tools": {"read": true}}}}}}`: "read",
		`"agent": {"default_profile": "p", "profiles": {"p": {"enable_all_context_servers": true}}}`:                  "read write delete_all",
		`"agent": {"tool_permissions": {"tools": {"mcp:s:write": {"default": "deny"}, "read": {"default": "deny"}}}}`: "read delete_all",
		`"agent": {"tool_permissions": {"default": "deny", "tools": {"mcp:s:read": {"default": "confirm"}}}}`:         "read",
	} {
		if got := allowed(mustRead(t, `{"mcpServers": {"s": {"command": "x"}}, `+members+`}`)); got != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

func TestRulesBesideTheFile(t *testing.T) {
	newHome(t)
	for name, rules := range map[string]string{".mcp.json": ".claude/settings.local.json", ".cursor/mcp.json": ".cursor/cli.json"} {
		dir := t.TempDir()
		path := write(t, dir, name, `{"mcpServers": {"my.notes": {"command": "x"}}}`)
		write(t, dir, rules, `{"permissions": {"deny": ["mcp__my_notes__write", "Mcp(my.notes:delete_all)"]}}`)
		f, err := config.Load(path, nil)
		if err != nil {
			t.Fatal(err)
		}
		if s, err := f.Server("my.notes"); err != nil || allowed(s) != "read" {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
		write(t, dir, rules, `{"permissions": `)
		if _, err := config.Load(path, nil); err == nil {
			t.Errorf("%s: rules that cannot be read were passed over", name)
		}
	}
}

func TestTheUsersRulesHoldForAProjectsFile(t *testing.T) {
	const deny = `{"permissions": {"deny": ["mcp__s__write", "Mcp(s:write)"]}, "tools": {"exclude": ["s__write"]}}`
	for _, c := range []struct{ name, rules, content, want string }{
		{".mcp.json", ".claude/settings.json", deny, "read delete_all"},
		{".cursor/mcp.json", ".cursor/cli-config.json", deny, "read delete_all"},
		{".gemini/settings.json", ".gemini/settings.json", deny, "read delete_all"},
		{".gemini/settings.json", ".gemini/mcp-server-enablement.json", `{"s": {"enabled": false}}`, "disabled"},
		{"servers.json", ".claude/settings.json", deny, "read write delete_all"},
	} {
		write(t, newHome(t), c.rules, c.content)
		f, err := config.Load(write(t, t.TempDir(), c.name, entry(`"command": "x"`)), nil)
		if err != nil {
			t.Fatal(err)
		}
		got := "disabled"
		if s, err := f.Server("s"); err == nil {
			got = allowed(s)
		}
		if got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.name, c.rules, got, c.want)
		}
	}
}

func TestAProjectsRulesHoldForClaudeCodesOwnFile(t *testing.T) {
	project := t.TempDir()
	t.Chdir(project)
	write(t, project, ".claude/settings.local.json", `{"permissions": {"deny": ["mcp__s__write"]}}`)
	f, err := config.Load(write(t, newHome(t), ".claude.json", fmt.Sprintf(`{"projects": {%q: %s}}`, project, entry(`"command": "x"`))), nil)
	if err != nil {
		t.Fatal(err)
	}
	if s, err := f.Server("s"); err != nil || allowed(s) != "read delete_all" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestRulesThatDisableServers(t *testing.T) {
	for members, want := range map[string]string{
		`"mcp": {"allowed": ["a", "b"], "excluded": ["b"]}`:                                                "a",
		`"allowMCPServers": []`:                                                                            "",
		`"excludeMCPServers": ["a"], "disabledMcpjsonServers": ["web"]`:                                    "b",
		`"allowedMcpServers": [{"serverName": "a"}, {"serverUrl": "https://?*"}]`:                          "a",
		`"deniedMcpServers": [{"serverName": "b"}, {"serverUrl": "https://*.com/*"}]`:                      "a",
		`"deniedMcpServers": [{"serverCommand": ["x", "1"]}]`:                                              "b web",
		`"allowedMcpServers": [{"serverName": "b"}, {"serverName": "web"}, {"serverCommand": ["x", "1"]}]`: "a web",
		`"admin": {"mcp": {"enabled": false}}`:                                                             "",
		`"coreTools": ["ReadFileTool"]`:                                                                    "a b web",
		`"chat.mcp.access": "none"`:                                                                        "",
		`"chat.mcp.access": "all", "files.exclude": {"a": true}`:                                           "a b web",
	} {
		f, err := load(t, `{"mcpServers": {"a": {"command": "x", "args": ["1"]}, "b": {"command": "x"}, "web": {"url": "https://example.com/mcp"}}, `+members+`}`)
		if err != nil || strings.Join(f.Names(), " ") != want {
			t.Errorf("%s: got %v, %v", members, f, err)
		}
	}
}

func TestARestrictionIsNeverIgnored(t *testing.T) {
	for _, content := range []string{
		entry(`"command": "x", "exludeTools": ["write"]`),
		entry(`"command": "x", "toolFilter": {"deny": ["write"]}`),
		entry(`"command": "x", "allowlist": []`),
		entry(`"command": "x", "exludeTools": "write"`),
		entry(`"command": "x", "tool_configuration": {"allowed_tools": ["read"]}`),
		entry(`"command": "x", "options": {"toolFilter": {"mode": "block", "list": ["write"]}}`),
		entry(`"command": "x", "toolSettings": {"write": {"enabled": false}}`),
		entry(`"command": "x", "toolsets": ["issues"]`),
		entry(`"command": "x", "sandbox": true`),
		entry(`"command": "x", "policies": [{"effect": "deny"}]`),
		entry(`"transport": {"command": "x", "excludeTools": ["write"]}`),
		`{"mcpServers": {"s": {"transport": {"url": "http://a"}}}, "deniedMcpServers": [{"serverUrl": "http://a"}]}`,
		entry(`"command": "x", "isActive": false`),
		entry(`"command": "x", "enable": false`),
		`{"servers": {"s": {"command": "x"}}, "enabledTools": ["read"]}`,
		`{"servers": {"s": {"command": "x"}}, "exludeTools": ["write"]}`,
		entry(`"command": "x", "readOnly": true`),
		entry(`"command": "x", "sandboxEnabled": true`),
		entry(`"command": "x", "excludeTools": {"write": true}`),
		entry(`"command": "x", "tools": [{"name": "write", "enabled": false}]`),
		`{"servers": {"s": {"command": "x"}}, "disabledTools": ["write"]}`,
		`{"servers": {"s": {"command": "x"}}, "tools": ["@s/read"]}`,
		`{"servers": {"s": {"command": "x"}}, "tools": {"sandbox": "docker"}}`,
		`{"servers": {"s": {"command": "x"}}, "disabledMcpServers": {"s": {"command": "x"}}}`,
		`{"servers": {"s": {"command": "x"}}, "mcp": {"blocked": ["s"]}}`,
		`{"servers": {"s": {"command": "x"}}, "deniedMcpServers": [{"serverOwner": "me"}]}`,
		`{"servers": {"s": {"url": "${U:-http://a}"}}, "deniedMcpServers": [{"serverUrl": "http://a"}]}`,
	} {
		if _, err := read(t, content); err == nil {
			t.Errorf("%s was accepted", content)
		}
	}
}
