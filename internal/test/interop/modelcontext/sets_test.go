package modelcontext_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/protocol"
)

// metaTool reads MetaTool, by Yue Huang and co-authors (MIT), from a folder beside MCP_SPEC_DIR.
func metaTool(t *testing.T) (set labelledSet) {
	folder := filepath.Join(testenv.SpecDir(t), "..", "metatool")
	queries, err := os.ReadFile(filepath.Join(folder, "queries.csv"))
	if err != nil {
		testenv.Missing(t, "needs the MetaTool data: %v", err)
	}
	rows, err := csv.NewReader(bytes.NewReader(queries)).ReadAll()
	must(t, err)
	for _, row := range rows[1:] {
		set.requests = append(set.requests, request{row[0], row[1:2]})
	}
	descriptions := values[map[string]string](t, folder, "tools.json")[0]
	for _, name := range slices.Sorted(maps.Keys(descriptions)) {
		set.tools = append(set.tools, &protocol.Tool{Name: name, Description: descriptions[name]})
	}
	return set
}

// bfcl pools the functions of some categories of the Berkeley Function Calling Leaderboard
// (Apache 2.0). A name keeps its first definition. A request is what the user says.
func bfcl(t *testing.T, categories ...string) (set labelledSet) {
	type function struct {
		Name, Description string
		Parameters        json.RawMessage
	}
	type entry struct {
		ID       string
		Question [][]struct{ Role, Content string }
		Function []function
	}
	type answer struct {
		ID    string
		Calls []map[string]json.RawMessage `json:"ground_truth"`
	}
	known := map[string]bool{}
	for _, category := range categories {
		file, called := "BFCL_v4_"+category+".json", map[string]map[string]json.RawMessage{}
		for _, a := range values[answer](t, *bfclData, "possible_answer", file) {
			called[a.ID] = a.Calls[0]
		}
		for _, e := range values[entry](t, *bfclData, file) {
			var req request
			for _, message := range e.Question[0] {
				if message.Role == "user" {
					req.text += message.Content + "\n"
				}
			}
			for _, f := range e.Function {
				if !known[f.Name] {
					known[f.Name] = true
					set.tools = append(set.tools, &protocol.Tool{Name: f.Name, Description: f.Description, InputSchema: f.Parameters})
				}
				if called[e.ID][f.Name] != nil {
					set.requests = append(set.requests, request{req.text, []string{f.Name}})
				}
			}
		}
	}
	slices.SortFunc(set.tools, func(a, b *protocol.Tool) int { return strings.Compare(a.Name, b.Name) }) // As the baseline breaks ties.
	return set
}

// restBench reads an API of RestBench, by Yifan Song and co-authors. Labels that name no operation are left out.
func restBench(t *testing.T, api string) labelledSet {
	tools, names := catalogueAt(t, filepath.Join(*restBenchData, "specs", api+"_oas.json"))
	set := labelledSet{tools: listed(t, tools)}
	for _, row := range values[[]struct {
		Query    string
		Solution []string
	}](t, *restBenchData, "datasets", api+".json")[0] {
		req := request{text: row.Query}
		for _, operation := range row.Solution {
			if name := names[strings.TrimSpace(operation)]; name != "" && !slices.Contains(req.tools, name) {
				req.tools = append(req.tools, name)
			}
		}
		set.requests = append(set.requests, req)
	}
	return set
}

// values decodes the JSON values of a file.
func values[T any](t *testing.T, path ...string) (all []T) {
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var v T
		must(t, decoder.Decode(&v))
		all = append(all, v)
	}
	return all
}
