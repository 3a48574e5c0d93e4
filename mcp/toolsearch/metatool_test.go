package toolsearch_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

// The data is MetaTool, by Yue Huang and co-authors (MIT), in a folder beside MCP_SPEC_DIR.
func TestRankingOnMetaTool(t *testing.T) {
	const stemmedBM25 = 62.2
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(testenv.SpecDir(t), "..", "metatool", name))
		if err != nil {
			testenv.Missing(t, "needs the MetaTool data: %v", err)
		}
		return data
	}
	var descriptions map[string]string
	if err := json.Unmarshal(read("tools.json"), &descriptions); err != nil {
		t.Fatal(err)
	}
	var tools []*protocol.Tool
	for _, name := range slices.Sorted(maps.Keys(descriptions)) {
		tools = append(tools, &protocol.Tool{Name: name, Description: descriptions[name]})
	}
	rows, err := csv.NewReader(bytes.NewReader(read("queries.csv"))).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("%d rows: %v", len(rows), err)
	}
	rows = rows[1:]
	rank := toolsearch.Lexical()
	var first, five float64
	for _, row := range rows {
		at := slices.Index(ranked(t, rank, row[0], tools), row[1])
		if at == 0 {
			first += 100 / float64(len(rows))
		}
		if at >= 0 {
			five += 100 / float64(len(rows))
		}
	}
	t.Logf("%d tools, %d requests: first %.1f%%, in the first five %.1f%%", len(tools), len(rows), first, five)
	if five <= stemmedBM25 {
		t.Errorf("the right tool is in the first five for %.1f%%, want over %.1f%%", five, stemmedBM25)
	}
}
