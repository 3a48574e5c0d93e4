package schemas_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"net/url"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/typepb"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

func newServer(opts mcp.Options, tools ...mcp.Tool) *mcp.Server {
	opts.Logger = slog.New(slog.DiscardHandler)
	srv := mcp.NewServer("schemas", "1", &opts)
	srv.AddTools(tools...)
	return srv
}

func echo[T any]() mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: "echo"}, func(_ context.Context, in T) (T, error) { return in, nil })
}

// everywhere holds a T in each place that a type can have.
type everywhere[T any] struct {
	Value    T               `json:"value"`
	Pointer  *T              `json:"pointer"`
	List     []T             `json:"list"`
	Map      map[string]*T   `json:"map"`
	Optional mcp.Optional[T] `json:"optional,omitzero"`
}

func spread(value string) string {
	return `{"value":` + value + `,"pointer":` + value + `,"list":[` + value + `],"map":{"k":` + value + `},"optional":` + value + `}`
}

func TestRecipes(t *testing.T) {
	types := append([]mcp.Type{timestampType, decimalType, quantityType, urlType, durationType, protoTimeType}, nullTypes...)
	for _, tt := range []struct {
		name           string
		tool           mcp.Tool
		sent, returned string
		refused        []string
	}{
		{"github.Timestamp", echo[everywhere[github.Timestamp]](), `"2026-01-02T03:04:05Z"`, "", []string{`"today"`, `1700000000`}},
		{"decimal.Decimal", echo[everywhere[decimal.Decimal]](), `"-9007199254740993.10"`, `"-9007199254740993.1"`, []string{`19.99`, `"1e999999999"`}},
		{"resource.Quantity", echo[everywhere[resource.Quantity]](), `"2048Mi"`, `"2Gi"`, []string{`"2GB"`, `"1.2.3"`, `"1e-999999999"`}},
		{"url.URL", echo[everywhere[url.URL]](), `"https://ada@example.com/a%2Fb?q=1#top"`, "", []string{`"http://[::1"`, `{"Host":"a"}`}},
		{"time.Duration", echo[everywhere[time.Duration]](), `"90s"`, `"1m30s"`, []string{`30`, `"30"`}},
		{"sql.NullString", echo[everywhere[sql.NullString]](), `""`, "", []string{`5`, `{"Valid":true}`}},
		{"sql.NullInt64", echo[everywhere[sql.NullInt64]](), `"9007199254740993"`, `9007199254740993`, []string{`1.5`, `9223372036854775808`}},
		{"sql.NullInt64 with a point", echo[everywhere[sql.NullInt64]](), `5.0`, `5`, nil},
		{"sql.NullTime", echo[everywhere[sql.NullTime]](), `"2026-01-02T03:04:05Z"`, "", []string{`"today"`}},
		{"sql.Null", echo[everywhere[sql.Null[bool]]](), `false`, "", []string{`0`}},
		{"timestamppb.Timestamp", echo[everywhere[*timestamppb.Timestamp]](), `"2026-01-02T04:04:05+01:00"`, `"2026-01-02T03:04:05Z"`, []string{`{"seconds":1}`}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if tt.returned == "" {
				tt.returned = tt.sent
			}
			mcptest.Run(t, func() *mcp.Server { return newServer(mcp.Options{Types: types}, tt.tool) }, func(_ *testing.T, c *mcptest.Client) {
				c.WantPortable()
				c.Tool("echo", json.RawMessage(spread(tt.sent))).Want(spread(tt.returned))
				for _, value := range tt.refused {
					c.Tool("echo", json.RawMessage(spread(value))).WantError("value: ")
				}
			})
		})
	}
}

func TestNullColumnStaysNull(t *testing.T) {
	type row struct {
		Name sql.NullString `json:"name"`
		Age  sql.NullInt64  `json:"age,omitzero"`
	}
	c := mcptest.Connect(t, newServer(mcp.Options{Types: nullTypes}, echo[row]()), nil)
	c.Tool("echo", json.RawMessage(`{"name":null}`)).Want(`{"name":null}`)
	c.Tool("echo", json.RawMessage(`{"name":"null","age":0}`)).Want(`{"name":"null","age":0}`)
}

func TestMessageAsArgumentsAndResult(t *testing.T) {
	fieldType := protoType[typepb.Field](`{"type":"object","properties":{
		"jsonName": {"type": "string"}, "number": {"type": "integer"}, "kind": {"type": "string", "enum": ["TYPE_BOOL", "TYPE_STRING"]}
	}}`)
	c := mcptest.Connect(t, newServer(mcp.Options{Types: []mcp.Type{fieldType}}, echo[*typepb.Field]()), nil)
	c.WantPortable()
	c.Tool("echo", json.RawMessage(`{"jsonName":"id","number":"7","kind":"TYPE_BOOL"}`)).Want(`{"kind":"TYPE_BOOL","number":7,"jsonName":"id"}`)
	c.Tool("echo", json.RawMessage(`{"kind":"TYPE_WORD"}`)).WantError(`kind: expected one of "TYPE_BOOL", "TYPE_STRING"`)
	c.Tool("echo", json.RawMessage(`{"nmber":7}`)).WantError(`unknown field "nmber"`)
}

func TestBoundOnADecimal(t *testing.T) {
	type payment struct {
		Amount decimal.Decimal `json:"amount" minimum:"0"`
	}
	c := mcptest.Connect(t, newServer(mcp.Options{}, echo[payment]()), nil)
	c.Tool("echo", json.RawMessage(`{"amount":"0.01"}`)).Want(`{"amount":"0.01"}`)
	c.Tool("echo", json.RawMessage(`{"amount":"-1"}`)).WantError("amount", "at least 0")

	err := newServer(mcp.Options{Types: []mcp.Type{decimalType}}).Update(mcp.Changes{Tools: []mcp.Tool{echo[payment]()}})
	wire.WantText(t, err, "payment.Amount", "tag minimum: it suits a number, not a string")
}
