package modelcontext_test

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/kljensen/snowball/english"

	"github.com/tenon/tenon/protocol"
)

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|[0-9]+`)

func stems(text string) (all []string) {
	for _, word := range wordPattern.FindAllString(text, -1) {
		if word = strings.ToLower(word); !english.IsStopWord(word) {
			all = append(all, english.Stem(word, true))
		}
	}
	return all
}

// stemmedBM25 is the baseline. It takes each tool as one text.
func stemmedBM25(tools []*protocol.Tool, textOf func(*protocol.Tool) string) func(query string) []string {
	const k1, b = 1.2, 0.75
	counts, lengths, average := map[string]map[string]float64{}, map[string]float64{}, 0.0
	for _, tool := range tools {
		for _, stem := range stems(textOf(tool)) {
			if counts[stem] == nil {
				counts[stem] = map[string]float64{}
			}
			counts[stem][tool.Name]++
			lengths[tool.Name]++
			average += 1 / float64(len(tools))
		}
	}
	return func(query string) (names []string) {
		scores := map[string]float64{}
		for _, stem := range stems(query) {
			having := float64(len(counts[stem]))
			for name, n := range counts[stem] {
				scores[name] += math.Log(1+(float64(len(tools))-having+0.5)/(having+0.5)) * n / (n + k1*(1-b+b*lengths[name]/average))
			}
		}
		for name := range scores {
			names = append(names, name)
		}
		slices.SortFunc(names, func(x, y string) int { return cmp.Or(cmp.Compare(scores[y], scores[x]), cmp.Compare(x, y)) })
		return names[:min(len(names), 5)]
	}
}

func ownText(tool *protocol.Tool) string {
	return tool.Name + " " + tool.Title + " " + tool.Description
}

// wholeText has all that Lexical reads of a tool.
func wholeText(tool *protocol.Tool) string {
	var schema any
	_ = json.Unmarshal(tool.InputSchema, &schema) // MetaTool has no schemas.
	return ownText(tool) + " " + strings.Join(schemaTexts(schema), " ")
}

func schemaTexts(schema any) (texts []string) {
	switch schema := schema.(type) {
	case string:
		return []string{schema}
	case []any:
		for _, item := range schema {
			texts = append(texts, schemaTexts(item)...)
		}
	case map[string]any:
		for keyword, value := range schema {
			switch keyword {
			case "properties", "$defs", "definitions":
				members, _ := value.(map[string]any)
				for name, member := range members {
					texts = append(append(texts, name), schemaTexts(member)...)
				}
			case "title", "description", "enum", "const", "default", "examples", "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf":
				texts = append(texts, schemaTexts(value)...)
			}
		}
	}
	return texts
}
