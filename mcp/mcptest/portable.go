package mcptest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/toolname"
)

var portableArgument = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// WantPortable fails the test for each thing in the tool list that the
// specification allows but some clients refuse, often by hiding every tool:
//
//   - a name that is not 1 to 64 letters, digits, _ and -
//   - a list of types, such as ["null","array"]
//   - true as a schema (but for additionalProperties)
//   - $ref and $schema
//   - an object without properties, or an array without items
//   - allOf, anyOf, oneOf, not, if or enum at the root of the input schema
//   - a property of the input whose name is not 1 to 64 letters, digits, _, . and -
//
// Findings that contain one of the texts in except are let through, such as "$ref"
// for a server with a recursive type.
func (c *Client) WantPortable(except ...string) {
	c.t.Helper()
	var findings []string
	for _, tool := range c.tools() {
		report := func(at, fault string) {
			findings = append(findings, fmt.Sprintf("tool %q: %s: some clients refuse %s", tool.Name, at, fault))
		}
		if !toolname.Portable(tool.Name) {
			report("name", "anything but 1 to 64 letters, digits, _ and -")
		}
		for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "if", "enum"} {
			if jsonx.Member(tool.InputSchema, keyword) != nil {
				report("inputSchema", keyword+" at the root; put it under a property, or make several tools")
			}
		}
		inspect("inputSchema", tool.InputSchema, report)
		inspect("outputSchema", tool.OutputSchema, report)
	}
	for _, finding := range findings {
		if !slices.ContainsFunc(except, func(text string) bool { return strings.Contains(finding, text) }) {
			c.t.Errorf("%s", finding)
		}
	}
}

// inspect reports the faults of a schema and of those within it.
func inspect(at string, schema []byte, report func(at, fault string)) {
	if string(schema) == "true" {
		report(at, "true as a schema; write {}")
	}
	if !jsonx.IsObject(schema) {
		return
	}
	for key, value := range jsonx.Members(schema) {
		switch keyword, within := string(key), at+"/"+string(key); keyword {
		case "$ref":
			report(at, "$ref; write the schema in place")
		case "$schema":
			report(at, "$schema; leave it out")
		case "type":
			switch kind, _ := jsonx.String(value); {
			case value[0] == '[':
				report(at, "a list of types; give one, and leave an optional property out of required")
			case kind == "object" && jsonx.Member(schema, "properties") == nil:
				report(at, `an object without properties; add "properties": {}`)
			case kind == "array" && jsonx.Member(schema, "items") == nil:
				report(at, `an array without items; add "items": {}`)
			}
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			for name, sub := range jsonx.Members(value) {
				if keyword == "properties" && strings.HasPrefix(at, "inputSchema") && !portableArgument.Match(name) {
					report(within, fmt.Sprintf("the property name %q; use 1 to 64 letters, digits, _, . and -", name))
				}
				inspect(within+"/"+string(name), sub, report)
			}
		case "additionalProperties", "unevaluatedProperties":
			if jsonx.IsObject(value) {
				inspect(within, value, report)
			}
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "propertyNames",
			"allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			if value[0] != '[' {
				inspect(within, value, report)
				continue
			}
			for i, sub := range jsonx.Elements(value) {
				inspect(fmt.Sprintf("%s/%d", within, i), sub, report)
			}
		}
	}
}
