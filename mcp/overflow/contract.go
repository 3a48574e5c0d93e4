package overflow

import (
	"encoding/json"

	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp"
)

// A contract is what a tool promises of its structured content. The zero contract
// promises nothing.
type contract struct {
	declared  bool
	validator *schema.Schema // Nil if a declared schema cannot be compiled.
}

func contractOf(tool *mcp.ToolInfo) contract {
	source := tool.OutputSchema
	if source == nil {
		return contract{}
	}
	if tool.SkipValidation { // The server has not compiled it, but clients still check.
		text, err := schema.Text(source)
		if err != nil {
			return contract{declared: true}
		}
		source = json.RawMessage(text)
	}
	validator, _ := schema.Compile(source)
	return contract{declared: true, validator: validator}
}

func (c contract) accepts(structured []byte) bool {
	return !c.declared || c.validator != nil && len(structured) > 0 && c.validator.Validate(structured) == nil
}
