package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"unicode/utf8"

	"github.com/pb33f/go-yaml"
	"github.com/pb33f/libopenapi/datamodel"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parseFile reads JSON or YAML. name is empty for the document itself.
func parseFile(name string, source []byte) (node, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return node{}, err
	}
	trimmed := bytes.TrimSpace(source)
	switch {
	case bytes.HasPrefix(trimmed, []byte("<")):
		return node{}, errors.New("the file is HTML or XML, not JSON or YAML")
	case !utf8.Valid(source):
		line := slices.IndexFunc(bytes.Split(source, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return node{}, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8 text", line+1)
	case bytes.HasPrefix(trimmed, []byte("{")):
		root, err := parseJSON(source)
		if root.isObject() || err != nil && path.Ext(name) != ".yaml" && path.Ext(name) != ".yml" {
			return root, err
		}
	}
	return parseYAML(source)
}

func parseJSON(source []byte) (node, error) {
	if !json.Valid(source) {
		err := json.Unmarshal(source, new(struct{}))
		if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(source[:max(0, bad.Offset-1)], []byte("\n")), bad)
		}
		return node{}, err
	}
	info, err := datamodel.ExtractSpecInfoWithConfig(source, &datamodel.DocumentConfiguration{BypassDocumentCheck: true, SkipJSONConversion: true})
	if err != nil {
		return node{}, err
	}
	return node{info.RootNode.Content[0]}, nil
}

func parseYAML(source []byte) (node, error) {
	var parsed yaml.Node
	if err := yaml.Unmarshal(source, &parsed); err != nil {
		return node{}, fmt.Errorf("%.500v", err) //nolint:errorlint // Its length is bounded.
	}
	if len(parsed.Content) == 0 {
		return node{}, errors.New("the file is empty")
	}
	root := node{parsed.Content[0]}
	if err := checkKeys(root); err != nil {
		return node{}, err
	}
	expandAliases(root.Node)
	return root, nil
}

// checkKeys refuses a key that is repeated. The library's check compares every pair of keys.
func checkKeys(n node) error {
	lines := map[string]int{}
	for i, child := range n.Content {
		if n.isObject() && i%2 == 0 && child.Kind == yaml.ScalarNode {
			if line := lines[child.Value]; line != 0 {
				return fmt.Errorf("line %d: the key %.100q is already defined at line %d", child.Line, child.Value, line)
			}
			lines[child.Value] = child.Line
		}
		if err := checkKeys(node{child}); err != nil {
			return err
		}
	}
	return nil
}
