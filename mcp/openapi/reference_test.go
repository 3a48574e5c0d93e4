package openapi_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/mcp/openapi"
)

func TestAnchorsAndIdentifiers(t *testing.T) {
	const components = `$self: https://api.test/v1/openapi
components: {schemas: {
  Sample: {example: {$id: count, $anchor: n, type: string}},
  N: {$anchor: n, type: integer},
  Old: {$id: '#old', type: integer},
  Count: {$id: count, type: integer},
  Urn: {$id: 'urn:test:n', $ref: '#/$defs/n', $defs: {n: {type: integer}}},
  Outer: {$id: 'https://other.test/a/outer', $ref: b/inner, $defs: {
    inner: {$id: b/inner, $ref: '../outer#own'}, own: {$anchor: own, type: integer}, n: {$anchor: n, $ref: '#own'}}},
  Generated: {$id: generated, $ref: '#/components/schemas/N'},
  Dynamic: {$dynamicAnchor: d, type: integer},
  List: {$id: list, $dynamicRef: '#item', $defs: {d: {$dynamicAnchor: item, type: string}}},
  Numbers: {$id: numbers, $ref: list, type: integer, $defs: {d: {$dynamicAnchor: item, type: integer}}}}}`
	doc := func(schema string) string {
		return v31(post("application/json", "{properties: {v: "+schema+"}}", components))
	}
	for _, ref := range []string{
		"#n", "#old", "count", "/v1/count", "https://api.test/v1/count#", "urn:test:n", "https://other.test/a/outer", "https://other.test/a/b/inner",
		"https://other.test/a/outer#n", "https://other.test/a/outer#/$defs/own", "generated", "openapi#/components/schemas/N", "#d", "numbers",
	} {
		wantJSON(t, published(t, doc("{$ref: '"+ref+"'}"), nil, "properties", "v"), `{"type":"integer"}`)
	}
	wantJSON(t, published(t, doc("{$dynamicRef: '#d'}"), nil, "properties", "v"), `{"type":"integer"}`)
	wantSkip(t, load(t, doc("{$ref: '#own'}"), nil), `"#own" points to nothing`)
}

func wantSkip(t *testing.T, api *openapi.API, parts ...string) {
	t.Helper()
	if len(api.Skipped) != 1 {
		t.Fatalf("got tools %q and skipped %v, want one skipped for %q", names(api), api.Skipped, parts)
	}
	wantError(t, errors.New(api.Skipped[0].String()), parts...)
}

func folderOf(files map[string]string) fstest.MapFS {
	folder := fstest.MapFS{}
	for name, text := range files {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return folder
}

func TestSplitDocument(t *testing.T) {
	const doc = `openapi: 3.0.3
info: {$ref: info.yaml}
paths: {$ref: paths/index.yaml}
components: {schemas: {$ref: 'schemas/index.yaml'}, securitySchemes: {$ref: keys.yaml}}`
	opts := &openapi.Options{Files: folderOf(map[string]string{
		"api.yaml":              doc,
		"info.yaml":             "title: Pets",
		"keys.yaml":             "k: {type: apiKey, in: query, name: pass}",
		"paths/index.yaml":      "/x: {$ref: x.yaml, parameters: {$ref: 'parameters.json'}}",
		"paths/x.yaml":          "post:\r\n  $ref: ./ops/add%20pet.yml\r\n",
		"paths/parameters.json": "\uFEFF" + `[{"name":"pass","in":"query"},{"name":"n","in":"query","schema":{"$ref":"../schemas/pet.yaml#/$defs/n"}}]`,
		"paths/ops/add pet.yml": "{operationId: op, requestBody: {content: {application/json: {schema: {$ref: '../../api.yaml#/components/schemas/Pet'}}}}}",
		"schemas/index.yaml":    "Pet: {$ref: pet.yaml}\nCat: {$ref: cat.json}",
		"schemas/pet.yaml":      "properties: {kind: {type: string}, parent: {$ref: '#'}}\ndiscriminator: {propertyName: kind, mapping: {dog: ./dog.yaml}}\n$defs: {n: {type: integer}}",
		"schemas/dog.yaml":      "allOf: [{$ref: pet.yaml}, {properties: {bark: {$ref: 'https://ids.test/text'}}}]",
		"schemas/cat.json":      "\uFEFF" + `{"$id":"https://ids.test/cat","allOf":[{"$ref":"pet.yaml"}],"properties":{"lives":{}},"$defs":{"t":{"$id":"text","type":"string"}}}`,
	})}
	if title := load(t, doc, opts).Title; title != "Pets" {
		t.Errorf("the title is %q", title)
	}
	wantCalls(t, opts, []call{
		{"named subtype", doc, `{"n":1,"kind":"Cat","lives":9}`, `POST /x?n=1 application/json {"kind":"Cat","lives":9}`},
		{"mapped subtype", doc, `{"kind":"dog","bark":"x"}`, `POST /x application/json {"kind":"dog","bark":"x"}`},
		{"type from another file", doc, `{"n":"x"}`, "!integer"},
		{"credential", doc, `{"pass":"x"}`, "!pass"},
	})
}

func TestSecuritySchemeByURI(t *testing.T) {
	opts := &openapi.Options{Files: folderOf(map[string]string{"keys.yaml": "k: {type: apiKey, in: query, name: pass}"})}
	doc := v32(get("/x", "{name: pass, in: query}", "security: [{'keys.yaml#/k': []}]"))
	connect(t, doc, opts).Tool("op", `{"pass":"x"}`).WantError("pass")
}

func TestFileThatCannotBeUsedIsNamed(t *testing.T) {
	files := folderOf(map[string]string{
		"a/bad.yaml": "a:\n\tb: 1", "a/bad.json": "{\n\"a\": 1,\n}", "a/twice.yaml": "a: 1\na: 2", "a/empty.yaml": "",
		"a/broken.yaml": "type: object\nitems: {$ref: '#/gone'}\nallOf: [{$ref: '#/gone'}]", "a/loop.yaml": "$ref: '#/a/b'",
	})
	for ref, want := range map[string]string{
		"a/gone.yaml":   `needs the file "a/gone.yaml": file does not exist`,
		"a":             `"a": it is not a regular file`,
		"a/bad.yaml":    "line 2",
		"a/bad.json":    `"a/bad.json": line 3`,
		"a/twice.yaml":  `line 2: the key "a" is already defined at line 1`,
		"a/empty.yaml":  "the file is empty",
		"a/broken.yaml": `"a/broken.yaml", line 3: $ref "#/gone" points to nothing`,
		"a/loop.yaml":   "points to nothing",
	} {
		wantSkip(t, load(t, post("application/json", "{$ref: '"+ref+"'}"), &openapi.Options{Files: files}), ref, want)
	}
	_, err := openapi.Load([]byte("openapi: 3.0.0\npaths: {$ref: gone.yaml}"), withDefaults(&openapi.Options{Files: files}))
	wantError(t, err, "line 2", `"gone.yaml": file does not exist`)
}

func TestNothingOutsideTheFolderIsRead(t *testing.T) {
	outer := t.TempDir()
	dir := filepath.Join(outer, "api")
	if err := os.CopyFS(outer, folderOf(map[string]string{"s.yaml": "type: string", "api/s.yaml": "type: integer", "api/sub/other": ""})); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{
		"up.yaml": "../s.yaml", "absolute.yaml": filepath.Join(outer, "s.yaml"), "parent": "..", "chain.yaml": "up.yaml",
		"sub/in.yaml": "../s.yaml", "loop.yaml": "loop.yaml",
	} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip(err)
		}
	}
	opts := &openapi.Options{Files: os.DirFS(dir)}
	doc := func(ref string) string { return post("application/json", "{$ref: '"+ref+"'}") }
	absolute := filepath.ToSlash(filepath.Join(outer, "s.yaml"))
	for _, ref := range []string{
		"../s.yaml", "sub/../../s.yaml", "%2e%2e/s.yaml", "..%5Cs.yaml", "/s.yaml", absolute, "file://" + absolute,
		"up.yaml", "absolute.yaml", "parent/s.yaml", "chain.yaml",
	} {
		wantSkip(t, load(t, doc(ref), opts), ref, "outside the document's folder")
	}
	wantSkip(t, load(t, doc("loop.yaml"), opts), "too many symbolic links")
	wantJSON(t, published(t, doc("sub/in.yaml"), opts, "properties", "body"), `{"type":"integer"}`)
}

// endless has every file that is asked for. Each is as long as padding says, and refers to the next.
type endless struct{ padding string }

func (e endless) Open(name string) (fs.File, error) {
	var n int
	_, _ = fmt.Sscan(name, &n)
	return folderOf(map[string]string{name: fmt.Sprintf("allOf: [{$ref: '%d'}]%s", n+1, e.padding)}).Open(name)
}

func TestFilesAreBounded(t *testing.T) {
	doc := post("application/json", "{$ref: '0'}")
	wantSkip(t, load(t, doc, &openapi.Options{Files: endless{}}), "over 20000 files")
	wantSkip(t, load(t, doc, &openapi.Options{Files: endless{strings.Repeat(" ", 128<<20)}}), "over 128 MiB")
}
