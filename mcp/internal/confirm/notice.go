package confirm

import (
	"fmt"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

const (
	// Argument is the name of the argument that carries a value, and Schema its schema.
	Argument = "confirmation"
	Schema   = `{"type":"string","description":"Leave this out unless a result of this tool gave you a value for it, and the user then said yes."}`

	// Form is for a client that can show one. A form with no field would not do: Codex can
	// accept one without asking, and VS Code has failed to submit one. The field has no
	// default, so that only the user's choice says yes.
	Form = `{"type":"object","properties":{"` + Field + `":{"type":"boolean","title":"Yes, go ahead"}},"required":["` + Field + `"]}`
	// Field is the one field of Form.
	Field = "confirm"

	// key holds a Notice in a result's _meta.
	key = "tenon/confirm"
)

// A Notice tells the model what to ask the user, and how to call again.
type Notice struct {
	Questions []string `json:"questions"`
	Value     string   `json:"value"`
	// Tool names the tool that takes the value, if another tool has called it.
	Tool string `json:"tool,omitzero"`
	// Detached says that the result may reach the model through a wait.
	Detached bool `json:"-"`

	refusal string
}

// Result returns the tool result that carries n. It has IsError, since no other result may
// lack the structured content of an output schema, and no program takes one for a success.
func (n *Notice) Result() *protocol.CallToolResult {
	encoded, _ := jsonx.Marshal(n) // It has only strings.
	return &protocol.CallToolResult{
		Content: []protocol.Content{protocol.Text(n.text())}, IsError: true,
		ResultBase: protocol.ResultBase{Meta: protocol.Fields{key: encoded}},
	}
}

// text has the questions last. They may hold anyone's words, and be long enough to be cut.
func (n *Notice) text() string {
	var b strings.Builder
	b.WriteString("Not done: the user must confirm first.")
	if n.refusal != "" {
		fmt.Fprintf(&b, " The %s that you sent does not count, because %s.", Argument, n.refusal)
	}
	what, yes, call, where := "the question", "yes", "this call", ""
	if n.Detached {
		call = "the call that started this work (not a wait for it)"
	}
	if len(n.Questions) > 1 {
		what, yes = "each question", "yes to all"
	}
	if n.Tool != "" {
		where = fmt.Sprintf(" to those of tool %q", n.Tool)
	}
	fmt.Fprintf(&b, "\nAsk the user %s quoted below, and wait for the reply. Do not answer for them. "+
		"Only if they say %s, repeat %s with the same arguments, and add %q: %q%s.", what, yes, call, Argument, n.Value, where)
	for _, q := range n.Questions {
		fmt.Fprintf(&b, "\nQuestion: %q", q)
	}
	return b.String()
}

// Read returns the Notice of a result, or nil if it has none.
func Read(result *protocol.CallToolResult) *Notice {
	n := new(Notice)
	if !result.IsError || jsonx.Unmarshal(result.Meta[key], n) != nil || len(n.Questions) == 0 {
		return nil
	}
	return n
}

// Offered reports whether a published input schema has the argument.
func Offered(schema []byte) bool {
	return jsonx.Member(jsonx.Member(schema, "properties"), Argument) != nil
}

// Split takes the value out of a tool's arguments. It returns nil for a null or a "", which
// some models send for each optional argument.
func Split(args []byte) (rest, value []byte) {
	if value = jsonx.Member(args, Argument); value == nil {
		return args, nil
	}
	rest = jsonx.Rewrite(args, func(name string, member []byte) []byte {
		if name == Argument {
			return nil
		}
		return member
	})
	if jsonx.IsAbsent(value) || string(value) == `""` {
		return rest, nil
	}
	return rest, value
}
