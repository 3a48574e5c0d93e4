// Package schemas_test runs Tenon on types and schemas that were not written for it.
package schemas_test

import (
	"database/sql"
	"encoding/json"
	"net/url"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenon/tenon/mcp"
)

// docs/types.md quotes the rest of this file, and a test in ../release keeps the two alike.

var (
	timestampType = mcp.NewType[github.Timestamp](json.RawMessage(`{"type":"string","format":"date-time"}`), nil, nil)

	decimalType = mcp.NewType[decimal.Decimal](json.RawMessage(`{
		"type": "string", "description": "A decimal number, such as 19.99.",
		"maxLength": 100, "pattern": "^-?\\d+(\\.\\d+)?$"
	}`), nil, nil)

	quantityType = mcp.NewType[resource.Quantity](json.RawMessage(`{
		"type": "string", "description": "A quantity, such as 500m or 2Gi.",
		"maxLength": 100, "pattern": "^[+-]?[\\d.]+([KMGTPE]i|[numkMGTPE]|[eE][+-]?\\d{1,2})?$"
	}`), nil, nil)
)

func textType[T any](schema string, format func(*T) string, parse func(string, *T) error) mcp.Type {
	return mcp.NewType(json.RawMessage(schema),
		func(v *T) ([]byte, error) { return json.Marshal(format(v)) },
		func(data []byte, v *T) error {
			var text string
			if err := json.Unmarshal(data, &text); err != nil {
				return err
			}
			return parse(text, v)
		})
}

var (
	urlType = textType(`{"type":"string","format":"uri-reference"}`, (*url.URL).String,
		func(text string, u *url.URL) error { return u.UnmarshalBinary([]byte(text)) })

	durationType = textType(`{"type":"string","description":"A duration, such as 30s or 1h15m."}`, (*time.Duration).String,
		func(text string, d *time.Duration) (err error) {
			*d, err = time.ParseDuration(text)
			return err
		})
)

func nullType[N, V any](schema string, fields func(*N) (value *V, valid *bool)) mcp.Type {
	return mcp.NewType(json.RawMessage(`{"anyOf":[`+schema+`,{"type":"null"}]}`),
		func(n *N) ([]byte, error) {
			if value, valid := fields(n); *valid {
				return json.Marshal(value)
			}
			return []byte("null"), nil
		},
		func(data []byte, n *N) error {
			value, valid := fields(n)
			*valid = string(data) != "null"
			return json.Unmarshal(data, value)
		})
}

var nullTypes = []mcp.Type{
	nullType(`{"type":"string"}`, func(n *sql.NullString) (*string, *bool) { return &n.String, &n.Valid }),
	nullType(`{"type":"integer"}`, func(n *sql.NullInt64) (*int64, *bool) { return &n.Int64, &n.Valid }),
	nullType(`{"type":"string","format":"date-time"}`, func(n *sql.NullTime) (*time.Time, *bool) { return &n.Time, &n.Valid }),
	nullType(`{"type":"boolean"}`, func(n *sql.Null[bool]) (*bool, *bool) { return &n.V, &n.Valid }),
}

func protoType[M any, P interface {
	*M
	proto.Message
}](schema string) mcp.Type {
	return mcp.NewType(json.RawMessage(schema),
		func(m *M) ([]byte, error) { return protojson.Marshal(P(m)) },
		func(data []byte, m *M) error { return protojson.Unmarshal(data, P(m)) })
}

var protoTimeType = protoType[timestamppb.Timestamp](`{"type":"string","format":"date-time"}`)
