package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/internal/jsonx"
)

const (
	draft2020 = "https://json-schema.org/draft/2020-12/schema"
	draft7    = "http://json-schema.org/draft-07/schema#"
)

// Compile prepares a hand-written JSON Schema, 2020-12 or draft-07, to be
// published as written. It fetches nothing. A *Schema is returned as it is.
func Compile(m json.Marshaler) (*Schema, error) {
	if s, ok := m.(*Schema); ok && s != nil {
		return s, nil
	}
	raw, err := Text(m)
	if err != nil {
		return nil, err
	}
	s, err := compile(raw)
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	return s, nil
}

// Text returns a schema's JSON as it is published, on one line.
func Text(m json.Marshaler) ([]byte, error) {
	if v := reflect.ValueOf(m); m == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("the schema is nil")
	}
	raw, err := m.MarshalJSON()
	if err == nil { // It may come straight from a file.
		raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	}
	if err == nil {
		raw, err = compact(raw)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	switch m.(type) {
	case *jsonschema.Schema, jsonschema.Schema:
		raw = rewrite(raw, func(k keyword) []byte { return k.value })
	}
	return raw, nil
}

func compile(raw []byte) (*Schema, error) {
	dialect, known := dialectOf(raw)
	if !known {
		return nil, fmt.Errorf("unsupported $schema %q; use JSON Schema 2020-12 or draft-07", dialect)
	}
	d, err := readDocument(raw, dialect == draft7)
	if err != nil {
		return nil, err
	}
	if err := d.prepare(); err != nil {
		return nil, err
	}
	return newSchema(raw, d.all[0].node), nil
}

// dialectOf returns $schema in its usual spelling.
func dialectOf(raw []byte) (dialect string, known bool) {
	dialect, _ = jsonx.String(jsonx.Member(raw, "$schema"))
	switch strings.Replace(strings.TrimSuffix(dialect, "#"), "http:", "https:", 1) {
	case "", draft2020:
		return draft2020, true
	case "https://json-schema.org/draft-07/schema":
		return draft7, true
	}
	return dialect, false
}

func isDraft7(raw []byte) bool {
	dialect, _ := dialectOf(raw)
	return dialect == draft7
}
