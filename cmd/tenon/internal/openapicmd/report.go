package openapicmd

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/tenon/tenon/mcp/openapi"
	"github.com/tenon/tenon/protocol"
)

// report prints each tool with the size of its entry in a tool list, and what was skipped.
func report(out io.Writer, api *openapi.API) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TOOL\tBYTES\tKIND\tTITLE")
	total := 0
	for _, tool := range api.Tools {
		info := tool.Info()
		input, err := info.InputSchema.MarshalJSON()
		if err != nil {
			return err
		}
		entry, err := json.Marshal(protocol.Tool{
			Name: info.Name, Title: info.Title, Description: info.Description, InputSchema: input, Annotations: info.Annotations,
		})
		if err != nil {
			return err
		}
		kind := "write"
		if *info.Annotations.ReadOnlyHint {
			kind = "read"
		}
		total += len(entry)
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", info.Name, len(entry), kind, oneLine(info.Title))
	}
	for _, skip := range api.Skipped {
		fmt.Fprintf(table, "skipped %s\n", oneLine(skip.String()))
	}
	fmt.Fprintf(table, "%d tools in %d bytes, %d skipped\n", len(api.Tools), total, len(api.Skipped))
	return table.Flush()
}

// oneLine keeps a document's text from moving the cursor or changing the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
