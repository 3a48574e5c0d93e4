package openapi_test

import (
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp/openapi"
)

var all = flag.Bool("all", false, "convert every document of openapi-directory, not a sample")

// directory returns the folder of the APIs.guru documents, and their names in a seeded order.
func directory(t *testing.T) (root string, names []string) {
	root = installed(t, "openapi-directory/api")
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(name, ".json") && !strings.HasPrefix(name, "_index") {
			names = append(names, name)
		}
		return err
	}))
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return root, names
}

// A hang ends in go test's timeout, which names the running subtest.
func TestDirectory(t *testing.T) {
	root, names := directory(t)
	if !*all {
		names = names[:150]
	}
	var operations, tools int
	var longest time.Duration
	var slowest string
	causes := map[string]int{}
	particulars := regexp.MustCompile(`^line \d+: |"[^"]*"`)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			document := readFile(t, filepath.Join(root, name))
			written, start := countOperations(t, document), time.Now()
			operations += written
			api, err := openapi.Install(newServer(t), document, &openapi.Options{Write: true, BaseURL: "/", Handler: http.NotFoundHandler()})
			must(t, err)
			if took := time.Since(start); took > longest {
				longest, slowest = took, name
			}
			tools += len(api.Tools)
			for _, skip := range api.Skipped {
				t.Log("skipped", skip)
				causes[strings.TrimSpace(particulars.ReplaceAllString(skip.Err.Error(), ""))]++
			}
			if found := len(api.Tools) + len(api.Skipped); found != written {
				t.Errorf("the document has %d operations, and %d were served or reported", written, found)
			}
		})
	}
	t.Logf("%d documents, %d operations, %d tools; the slowest was %s, at %v", len(names), operations, tools, slowest, longest)
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		t.Logf("%5d %s", causes[cause], cause)
	}
	if tools*100 < operations*99 {
		t.Error("under 99% of the operations became tools")
	}
}

// countOperations counts without package openapi. A path's $ref is to another path.
func countOperations(t *testing.T, document []byte) int {
	var parsed struct{ Paths map[string]json.RawMessage }
	must(t, json.Unmarshal(document, &parsed))
	methods := map[[2]string]bool{}
	for path, written := range parsed.Paths {
		for written != nil && !strings.HasPrefix(path, "x-") {
			var item map[string]json.RawMessage
			must(t, json.Unmarshal(written, &item))
			for _, method := range []string{"get", "put", "post", "delete", "options", "head", "patch", "trace"} {
				if item[method] != nil {
					methods[[2]string{path, method}] = true
				}
			}
			var ref string
			_ = json.Unmarshal(item["$ref"], &ref) // Most have none.
			written = parsed.Paths[strings.NewReplacer("#/paths/", "", "~1", "/", "~0", "~", "%7B", "{", "%7D", "}").Replace(ref)]
		}
	}
	return len(methods)
}
