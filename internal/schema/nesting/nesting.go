// Package nesting says where one JSON Schema holds others, for code that walks its raw text.
package nesting

// MaxDepth bounds a walk over a schema.
const MaxDepth = 128

// HoldsData reports whether a keyword's value is data, and never a schema.
func HoldsData(keyword string) bool {
	return keyword == "const" || keyword == "default" || keyword == "enum" || keyword == "examples"
}

// HoldsNamedSchemas reports whether a keyword's value maps names to schemas.
func HoldsNamedSchemas(keyword string) bool {
	switch keyword {
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		return true
	}
	return false
}
