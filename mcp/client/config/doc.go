// Package config reads the files in which MCP clients list their servers: those of
// Claude Desktop, Claude Code, Cursor, VS Code, Windsurf, Gemini CLI, Zed, Cline,
// Copilot and OpenCode. The file's shape says which client it belongs to.
//
//	file, err := config.Load(".mcp.json", nil)
//	...
//	server, err := file.Server("github")
//	...
//	c, err := client.Connect(ctx, server.Endpoint, nil)
//
// The endpoint carries the file's bans and timeouts, so the client neither lists nor calls a
// banned tool. A restriction that this package cannot express is an error.
//
// A file names programs to run, and can send any environment variable or file to any
// address. Connect to its servers only if you would run its author's code.
//
// Each error and warning names the file, the line and the key, and quotes no value that
// could be a secret.
package config
