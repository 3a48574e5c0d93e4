package openapi_test

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"regexp/syntax"
	"slices"
	"strings"
)

// A schema is the part of a tool's input schema that arguments are generated from.
type schema struct {
	Type, Format, Pattern, ContentEncoding string
	Enum                                   []json.RawMessage
	AnyOf                                  []*schema
	Properties                             map[string]*schema
	Required                               []string
	Items                                  *schema
	MinLength, MinItems, MinProperties     int
	MaxLength, MaxItems                    *int
	Minimum, Maximum, ExclusiveMinimum     *float64
}

// A generator makes arguments as a model would, from the tool's schema alone. It knows
// only some keywords, so the server refuses some of them.
type generator struct{ *rand.Rand }

var formats = map[string]string{
	"date-time": "2026-01-02T03:04:05+02:00", "date": "2026-01-02", "uri": "https://example.com/a?b=c&d",
	"email": "a+b@example.com", "uuid": "123e4567-e89b-42d3-a456-426614174000", "byte": "+/8=",
}

func pick[T any](g generator, list ...T) T { return list[g.IntN(len(list))] }

func (g generator) value(s *schema) any {
	switch {
	case len(s.Enum) > 0:
		return pick(g, s.Enum...)
	case len(s.AnyOf) > 0 && s.Type == "":
		return g.value(pick(g, s.AnyOf...))
	}
	switch s.Type {
	case "null":
		return nil
	case "boolean":
		return pick(g, true, false)
	case "integer", "number":
		return g.number(s)
	case "array":
		list := make([]any, within(1+g.IntN(2), s.MinItems, s.MaxItems))
		for i := range list {
			list[i] = g.value(s.Items)
		}
		return list
	case "object":
		return g.object(s)
	}
	return g.text(s)
}

func within(n, least int, most *int) int {
	if most != nil {
		n = min(n, *most)
	}
	return max(n, least)
}

func (g generator) number(s *schema) float64 {
	n := float64(g.IntN(100))
	if s.Type == "number" {
		n += 0.5
	}
	if s.Minimum != nil {
		n = math.Max(n, *s.Minimum)
	}
	if s.ExclusiveMinimum != nil {
		n = math.Max(n, *s.ExclusiveMinimum+1)
	}
	if s.Maximum != nil {
		n = math.Min(n, *s.Maximum)
	}
	return n
}

func (g generator) text(s *schema) string {
	if text, ok := formats[s.Format]; ok {
		return text
	}
	text := pick(g, "abc", "a b", "x&y=z", "50%+1", "é?#", "a/b")
	switch {
	case s.ContentEncoding == "base64":
		return base64.StdEncoding.EncodeToString([]byte(text))
	case s.Pattern != "":
		if re, err := syntax.Parse(s.Pattern, syntax.Perl); err == nil {
			return g.matching(re.Simplify())
		}
	}
	runes := []rune(text + strings.Repeat("a", s.MinLength))
	return string(runes[:within(len([]rune(text)), s.MinLength, s.MaxLength)])
}

func (g generator) object(s *schema) map[string]any {
	object := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		if slices.Contains(s.Required, key) || len(object) < s.MinProperties || g.IntN(3) > 0 {
			object[key] = g.value(s.Properties[key])
		}
	}
	if len(s.AnyOf) > 0 {
		maps.Copy(object, g.object(pick(g, s.AnyOf...)))
	}
	return object
}

// matching returns a text that matches a simplified regular expression.
func (g generator) matching(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		return string(pick(g, re.Rune...))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpAlternate:
		return g.matching(pick(g, re.Sub...))
	}
	var text strings.Builder
	for _, sub := range re.Sub { // A repetition matches once.
		text.WriteString(g.matching(sub))
	}
	return text.String()
}
