package client

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// A ToolFilter says which of a server's tools may be used. It must be safe for concurrent use.
type ToolFilter interface {
	// Allows reports whether a tool is listed and may be called.
	Allows(tool string) bool
	// Bans reports whether a rule forbids a tool, as opposed to a list that only leaves it out.
	// The client may use a Tenon server's tools that wait for a task and cancel it, unless
	// they are banned. A proxy's callers may too; see [Options.MaxRounds].
	Bans(tool string) bool
}

// ErrToolNotAllowed reports a call that [Rules.Tools] has refused. It was not sent.
var ErrToolNotAllowed = errors.New("the tool is not allowed")

// checkTool refuses a message that calls a tool which the filter does not allow. isTaskTool is
// asked about a tool that is only left out.
func checkTool(filter ToolFilter, method string, params []byte, isTaskTool func(name string) bool) error {
	if filter == nil || method != protocol.MethodCallTool {
		return nil
	}
	for key, value := range jsonx.Members(params) {
		if !bytes.EqualFold(key, []byte("name")) { // Some servers' decoders ignore case.
			continue
		}
		name, ok := jsonx.String(value)
		if !ok || !filter.Allows(name) && (filter.Bans(name) || !isTaskTool(name)) {
			return fmt.Errorf("%w: %.200s", ErrToolNotAllowed, value)
		}
	}
	return nil
}

// filterTools returns a result of tools/list without the tools that the filter does not allow.
// With taskTools, those that wait for a task and cancel it stay unless they are banned.
func filterTools(filter ToolFilter, result []byte, taskTools bool) []byte {
	isHidden := func(tool []byte) bool {
		name, _ := jsonx.String(jsonx.Member(tool, "name"))
		if filter.Allows(name) {
			return false
		}
		role, _ := jsonx.String(jsonx.Member(jsonx.Member(tool, "_meta"), interim.Key))
		_, isUsual := interim.Split(name, role)
		return !taskTools || !isUsual || filter.Bans(name)
	}
	return jsonx.Rewrite(result, func(key string, value []byte) []byte {
		if tools := jsonx.Elements(value); key == "tools" && tools != nil {
			return jsonx.Array(slices.DeleteFunc(tools, isHidden))
		}
		return value
	})
}
