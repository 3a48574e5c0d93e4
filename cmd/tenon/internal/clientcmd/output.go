package clientcmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func lines[T any](items []T, describe func(T) string) string {
	var out strings.Builder
	for _, item := range items {
		out.WriteString(strings.TrimSuffix(describe(item), "\n") + "\n")
	}
	return out.String()
}

// table gives each item one line, with the start of its description.
func table[T any](items []T, row func(T) (name, description string)) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, item := range items {
		name, description := row(item)
		if description = firstLine(description); len([]rune(description)) > 100 {
			description = fmt.Sprintf("%.99s…", description)
		}
		fmt.Fprintf(w, "%s\t%s\n", firstLine(name), description)
	}
	_ = w.Flush() // A strings.Builder does not fail.
	return out.String()
}

func describeTool(t *protocol.Tool) string {
	text := strings.TrimSpace(t.Name + "\n\n" + strings.TrimSpace(cmp.Or(t.Description, t.Title)))
	if fields := fieldsOf(t.InputSchema); len(fields) > 0 {
		text += "\n\n" + lines(fields, func(f field) string { return "  " + describeField(&f, "\n      ") })
	}
	return text
}

func describeField(f *field, beforeDescription string) string {
	text := f.name + " (" + f.kind()
	if f.fallback != nil {
		text += "; default " + string(f.fallback)
	} else if f.required {
		text += "; required"
	}
	if text += ")"; f.description != "" {
		text += beforeDescription + strings.Join(strings.Fields(f.description), " ")
	}
	return text
}

func describePrompt(p *protocol.Prompt) (name, description string) {
	name = p.Name
	for _, arg := range p.Arguments {
		if arg.Required {
			name += " " + arg.Name + "="
		} else {
			name += " [" + arg.Name + "=]"
		}
	}
	return name, cmp.Or(p.Description, p.Title)
}

func describeResult(r *protocol.CallToolResult) string {
	var indented bytes.Buffer
	if len(r.Content) == 0 && json.Indent(&indented, r.StructuredContent, "", "  ") == nil {
		return indented.String()
	}
	return lines(r.Content, describeContent)
}

// describeData returns the lines that follow a server's error, for its data.
func describeData(err error) string {
	var out strings.Builder
	for _, page := range requiredPages(err) {
		fmt.Fprintf(&out, "\n%s\nIf you trust this address, open it in your browser and run the command again:\n  %s", page.Message, page.URL)
	}
	if e, ok := errors.AsType[*client.Error](err); ok && out.Len() == 0 && !jsonx.IsAbsent(e.Data) {
		const most = 8 << 10
		fmt.Fprintf(&out, "\ndata: %.*s", most, e.Data)
		if utf8.RuneCount(e.Data) > most {
			fmt.Fprintf(&out, "… (%d bytes in all)", len(e.Data))
		}
	}
	return out.String()
}

func describeContent(c protocol.Content) string {
	switch {
	case c.Type == protocol.TypeText:
		return c.Text
	case c.Link != nil:
		return fmt.Sprintf("[link: %s]", c.Link.URI)
	case c.Resource != nil && c.Resource.Blob == nil:
		return c.Resource.Text
	case c.Resource != nil:
		return fmt.Sprintf("[%s: %s, %d bytes]", c.Resource.URI, c.Resource.MIMEType, len(c.Resource.Blob))
	}
	return fmt.Sprintf("[%s: %s, %d bytes; -json has the data]", c.Type, c.MIMEType, len(c.Data))
}
