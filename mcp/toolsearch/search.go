package toolsearch

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

type searchArguments struct {
	Query string `json:"query" minLength:"1" maxLength:"2000" jsonschema:"What you want to do, in a few words, or the names of tools."`
	Limit int    `json:"limit" default:"5" minimum:"1" maximum:"50" jsonschema:"The most tools to return, unless the query names more."`
}

type searchResult struct {
	Tools []match  `json:"tools"`
	More  []string `json:"more,omitempty"` // The names of the matches that the budget has no room for.
	Hint  string   `json:"hint,omitempty"`
}

type match struct {
	Name        string          `json:"name"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description"`
	CallWith    string          `json:"callWith"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

func searchTool(srv *mcp.Server, o Options) mcp.Tool {
	info := mcp.ToolInfo{
		Name: searchName, Title: "Search tools", Tags: []string{Tag},
		Description: "Find tools for a task. This server has more tools than it lists, so search before you decide that " +
			"something cannot be done. Each match has a name, a description, an input schema, and the tool to run it with: " +
			callReadOnlyName + " or " + callName + ".",
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)},
	}
	if o.Topics != "" {
		info.Description += " The tools cover: " + o.Topics
	}
	// The result is text alone. Structured content would double its size.
	return mcp.NewTool(info, func(ctx context.Context, in searchArguments) (string, error) {
		tools, err := srv.ListTools(ctx)
		if err != nil {
			return "", err
		}
		tools = slices.DeleteFunc(tools, func(t *protocol.Tool) bool {
			return t.Name == searchName || t.Name == callName || t.Name == callReadOnlyName
		})
		ranked, err := o.Rank(ctx, in.Query, tools, in.Limit)
		if err != nil {
			return "", err
		}
		asked, mentioned := named(in.Query, tools, in.Limit)
		found := choose(tools, asked, ranked, mentioned, in.Limit)
		if len(found) == 0 {
			return encode(searchResult{Tools: []match{}, Hint: "No tool matches. Try other words, or more general ones."})
		}
		return encodeWithin(overflow.Budget(ctx), found, len(asked))
	})
}

// choose describes the tools that were asked for, then the best ranked up to the limit, and
// then the other mentioned ones. It leaves out names that the caller may not list.
func choose(tools []*protocol.Tool, asked, ranked, mentioned []string, limit int) (found []match) {
	byName := map[string]*protocol.Tool{}
	for _, name := range slices.Concat(asked, ranked, mentioned) {
		byName[name] = nil
	}
	for _, t := range tools {
		if _, wanted := byName[t.Name]; wanted {
			byName[t.Name] = t
		}
	}
	best := slices.DeleteFunc(distinct(asked, ranked), func(name string) bool { return byName[name] == nil })
	for _, name := range distinct(asked, best[:min(len(best), limit)], mentioned) {
		t := byName[name]
		m := match{Name: t.Name, Title: t.Title, Description: t.Description, CallWith: callName, InputSchema: t.InputSchema}
		if isReadOnly(t) {
			m.CallWith = callReadOnlyName
		}
		found = append(found, m)
	}
	return found
}

// encodeWithin encodes as many whole matches as fit a budget, since a preview would shorten
// their schemas, and the names of the rest. A budget of 0 has no limit. The first asked
// matches are those that the query asks for, and each may take the room that another is too
// large for. If there are not several of them, the best match stays whatever its size.
func encodeWithin(budget int, found []match, asked int) (string, error) {
	whole, err := encode(searchResult{Tools: found})
	if err != nil || budget == 0 || len(found) == 1 || utf8.RuneCountInString(whole) <= budget {
		return whole, err
	}
	result := searchResult{Tools: []match{}, Hint: "The tools under more also match. Search for one by its name to get its schema."}
	for _, m := range found {
		result.More = append(result.More, m.Name)
	}
	room := budget - length(result)
	result.More = nil
	for i, m := range found {
		growth := length(m) - length(m.Name)
		if i == 0 && asked < 2 || growth <= room && (i < asked || result.More == nil) {
			result.Tools, room = append(result.Tools, m), room-growth
		} else {
			result.More = append(result.More, m.Name)
		}
	}
	return encode(result)
}

func encode(v any) (string, error) {
	var buffer strings.Builder
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return strings.TrimSuffix(buffer.String(), "\n"), err
}

// length counts the characters of a part of a result that is known to encode.
func length(v any) int {
	text, _ := encode(v)
	return utf8.RuneCountInString(text)
}
