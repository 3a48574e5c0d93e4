package main

import (
	"context"
	"encoding/json"

	"github.com/tenon/tenon/mcp"
)

// contactSchema uses keywords that no Go type infers, and is published as written.
const contactSchema = `{
	"$schema": "https://json-schema.org/draft/2020-12/schema",
	"type": "object",
	"$defs": {
		"address": {
			"$anchor": "addressDef",
			"type": "object",
			"properties": {"street": {"type": "string"}, "city": {"type": "string"}}
		}
	},
	"properties": {
		"name": {"type": "string"},
		"address": {"$ref": "#/$defs/address"},
		"contactMethod": {"type": "string", "enum": ["phone", "email"]},
		"phone": {"type": "string"},
		"email": {"type": "string"}
	},
	"allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
	"if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
	"then": {"required": ["phone"]},
	"else": {"required": ["email"]},
	"additionalProperties": false
}`

type regionIn struct {
	Region string `json:"region" header:"Region"`
}

func addSchemaTools(srv *mcp.Server) {
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{
			Name:        "json_schema_2020_12_tool",
			Description: "Echo a contact that fits a hand-written schema.",
			InputSchema: json.RawMessage(contactSchema),
		}, func(_ context.Context, contact json.RawMessage) (string, error) {
			return "Contact: " + string(contact), nil
		}),
		mcp.NewTool(mcp.ToolInfo{
			Name:        "test_mirrored_header",
			Description: "Echo an argument that is mirrored in the header Mcp-Param-Region.",
		}, func(_ context.Context, in regionIn) (string, error) {
			return "Region: " + in.Region, nil
		}),
	)
}
