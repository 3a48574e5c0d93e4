package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

type formatted struct {
	Email     string `json:"email,omitempty" format:"email"`
	URI       string `json:"uri,omitempty" format:"uri"`
	Reference string `json:"uri-reference,omitempty" format:"uri-reference"`
	UUID      string `json:"uuid,omitempty" format:"uuid"`
	Date      string `json:"date,omitempty" format:"date"`
	Time      string `json:"time,omitempty" format:"time"`
	DateTime  string `json:"date-time,omitempty" format:"date-time"`
	Duration  string `json:"duration,omitempty" format:"duration"`
	IPv4      string `json:"ipv4,omitempty" format:"ipv4"`
	IPv6      string `json:"ipv6,omitempty" format:"ipv6"`
	Hostname  string `json:"hostname,omitempty" format:"hostname"`
	Other     string `json:"other,omitempty" format:"password"`
}

// withEditedSchema returns a tool whose schema was inferred, and is then set by hand.
func withEditedSchema[T any](t *testing.T) mcp.Tool {
	s, err := mcp.SchemaFor[T]()
	if err != nil {
		t.Fatal(err)
	}
	s.Description = "edited"
	return mcp.NewTool(mcp.ToolInfo{Name: "t", InputSchema: s}, func(_ context.Context, in T) (T, error) { return in, nil })
}

func wantRefusedTool(t *testing.T, tool mcp.Tool, want ...string) {
	t.Helper()
	wire.WantText(t, quietServer(mcp.Options{}).Update(mcp.Changes{Tools: []mcp.Tool{tool}}), want...)
}

func TestFormatTagsAreEnforced(t *testing.T) {
	cases := map[string]struct{ valid, invalid []string }{
		"email": {
			[]string{"a.b+c@example.com", `"a b"@example.com`, "a@[IPv6:::1]"},
			[]string{"x", "A <a@example.com>", "a..b@example.com", "a@b=c", "a@", "a@example.com\n"},
		},
		"uri": {
			[]string{"https://u:p@[2001:db8::7]:80/a%20b?c=@#d", "urn:a:b", "data:," + strings.Repeat("a", 20_000)},
			[]string{"/a", "https://example.com/a b", "https://example.com/?%zz", "https://a@b@example.com", "data:, " + strings.Repeat("a", 20_000)},
		},
		"uri-reference": {[]string{"/a", "#b", "//example.com"}, []string{`a\b`, "/[a]", "#a#b", "1:b"}},
		"uuid":          {[]string{"2EB8AA08-aa98-11EA-B4AA-73B441D16380"}, []string{"2eb8aa08aa9811eab4aa73b441d16380"}},
		"date":          {[]string{"2024-02-29"}, []string{"2026-02-29", "2026-1-31", "2026-01-31T00:00:00Z"}},
		"time":          {[]string{"08:30:06.5z", "15:59:60-08:00"}, []string{"08:30:06", "8:30:06Z", "22:59:60Z", "01:02:03+24:00"}},
		"date-time":     {[]string{"2026-01-31t08:30:06+01:00"}, []string{"2026-01-31", "2026-01-31 08:30:06Z", "2026-01-31T24:00:00Z"}},
		"duration":      {[]string{"P4DT12H30M5S", "P2W", "PT0S"}, []string{"1h", "P", "PT1D", "P1YT"}},
		"ipv4":          {[]string{"192.0.2.1"}, []string{"192.0.2", "192.0.2.01", "::ffff:192.0.2.1"}},
		"ipv6":          {[]string{"2001:db8::1", "::ffff:192.0.2.1"}, []string{"192.0.2.1", "fe80::a%eth1"}},
		"hostname":      {[]string{"a-1.example.com", "host"}, []string{"-a", "a_b", "a..b", strings.Repeat("a", 64)}},
		"other":         {[]string{"x"}, nil},
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		inferred := echoTool[formatted]()
		annotated := visitTool(t, v, printTool[any](mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(
			`{"type":"object","properties":{"email":{"type":"string","format":"email"}}}`)}))
		annotated.Call("t", `{"email":"x"}`).OK()
		for _, tool := range []mcp.Tool{inferred, withEditedSchema[formatted](t)} {
			p := visitTool(t, v, tool)
			for name, c := range cases {
				for _, value := range c.valid {
					p.Call("t", fmt.Sprintf(`{%q:%q}`, name, value)).OK(`"structuredContent"`)
				}
				for _, value := range c.invalid {
					p.Call("t", fmt.Sprintf(`{%q:%q}`, name, value)).WantToolError(name+": expected", "such as")
				}
			}
			p.Call("t", `{"email":""}`).OK(`"structuredContent":{}`)
		}
	})
}

func TestFormatTagsReachElements(t *testing.T) {
	type in struct {
		Pointer  *string              `json:"pointer" format:"email"`
		List     [][]*string          `json:"list,omitempty" format:"email"`
		Map      map[string]string    `json:"map,omitempty" format:"email"`
		Optional mcp.Optional[string] `json:"optional,omitzero" format:"email"`
		Own      *verbatim            `json:"own" format:"email"`
		Amount   *verbatim            `json:"amount" minimum:"0"`
		Blank    string               `json:"blank" format:"email" default:""`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, tool := range []mcp.Tool{echoTool[in](), withEditedSchema[in](t)} {
			p := visitTool(t, v, tool)
			const valid = `{"pointer":"a@b.c","list":[["a@b.c",null]],"map":{"k":"a@b.c"},"optional":null,"own":"a@b.c"`
			p.Call("t", valid+`}`).OK(`"structuredContent":` + valid)
			for _, args := range []string{`{"pointer":"x"}`, `{"list":[["x"]]}`, `{"map":{"k":"x"}}`, `{"optional":"x"}`, `{"own":"x"}`, `{"own":5}`} {
				p.Call("t", args).WantToolError("an email address")
			}
			p.Call("t", `{"amount":"-1"}`).WantToolError("at least 0")
		}
	})
}

func TestAFormatHoldsOnlyWhereTagAndSchemaAgree(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		p := visitTool(t, v, printTool[formatted](mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(`{"type":"object","$defs":{"s":{"type":"string"}},
			"properties":{"email":{"type":"string"},"other":{"type":"string","format":"email"},"uuid":{"$ref":"#/$defs/s","format":"uuid"}}}`)}))
		p.Call("t", `{"email":"x","other":"x"}`).OK()
		p.Call("t", `{"uuid":"x"}`).WantToolError("a UUID")
	})
}

func TestAFormatHoldsUnderPatternProperties(t *testing.T) {
	const entry = `{"properties":{"email":{"type":"string","format":"email"}}}`
	inEras(t, func(t *testing.T, v protocol.Version) {
		p := visitTool(t, v, printTool[map[string]formatted](mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(
			`{"type":"object","patternProperties":{"^a":` + entry + `},"additionalProperties":` + entry + `}`)}))
		for _, key := range []string{"a", "b"} {
			p.Call("t", `{"`+key+`":{"email":"a@b.c"}}`).OK()
			p.Call("t", `{"`+key+`":{"email":"x"}}`).WantToolError(key+".email", "an email address")
		}
	})
}

type stay struct {
	Day      time.Time               `json:"day" format:"date"`
	Until    time.Time               `json:"until" format:"date" default:"2026-12-31"`
	Pointer  *time.Time              `json:"pointer" format:"date"`
	List     []time.Time             `json:"list,omitempty" format:"date"`
	Map      map[int][]*time.Time    `json:"map,omitempty" format:"date"`
	Optional mcp.Optional[time.Time] `json:"optional,omitzero" format:"date"`
	Next     mcp.Optional[stay]      `json:"next,omitzero"`
	Instant  time.Time               `json:"instant,omitzero"`
}

func TestDates(t *testing.T) {
	const args = `{"day":"2026-01-31","until":"2026-02-01","pointer":"2026-02-02","list":["2026-02-03"],"map":{"1":["2026-02-04",null]},` +
		`"optional":"2026-02-05","next":{"day":"2026-02-06","until":"2026-02-07","optional":null},"instant":"2026-02-08T09:00:00Z"}`
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, types := range [][]mcp.Type{nil, {durationAsText}} {
			for _, tool := range []mcp.Tool{echoTool[stay](), withEditedSchema[stay](t)} {
				srv := quietServer(mcp.Options{Types: types})
				srv.AddTools(tool)
				p := visit(t, srv, v)
				p.Call("t", args).OK(`"structuredContent":` + args)
				p.Call("t", `{"day":"2026-01-31","pointer":""}`).OK(`"structuredContent":{"day":"2026-01-31","until":"2026-12-31"}`)
				p.Call("t", `{"day":"2026-01-31T00:00:00Z"}`).WantToolError("day: expected a date such as")
				p.Call("t", `{"day":"2026-01-31","instant":"2026-01-31"}`).WantToolError("instant: expected an RFC 3339 date and time")
			}
		}
	})
}

func TestADateIsWrittenInItsOwnZone(t *testing.T) {
	late := stay{Day: time.Date(2026, 1, 31, 23, 30, 0, 5, time.FixedZone("", -8*3600))}
	inEras(t, func(t *testing.T, v protocol.Version) {
		p := visitTool(t, v, mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(context.Context, struct{}) (any, error) {
			return map[string]any{"stay": late, "at": late.Day}, nil
		}))
		p.Call("t", `{}`).OK(`{"at":"2026-01-31T23:30:00.000000005-08:00","stay":{"day":"2026-01-31","until":"0001-01-01"}}`)
	})
}

func TestFormatsInPromptsFormsAndOnce(t *testing.T) {
	type booking struct {
		Mail string    `json:"mail" format:"email"`
		Day  time.Time `json:"day" format:"date"`
	}
	want := booking{"a@example.com", time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)}
	newServer := func() *mcp.Server {
		srv := quietServer(mcp.Options{})
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(_ context.Context, in booking) (string, error) { return in.Day.String(), nil }))
		srv.AddTools(echoTool[booking](), mcp.NewTool(mcp.ToolInfo{Name: "ask"}, func(ctx context.Context, _ struct{}) ([]booking, error) {
			kept, _ := mcp.Once(ctx, "kept", func() (booking, error) { return want, nil })
			answer, err := mcp.Elicit[booking](ctx, "booking", "When?")
			return []booking{kept, answer}, err
		}))
		return srv
	}
	mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
		c.Prompt("p", map[string]string{"mail": want.Mail, "day": "2026-01-31"}).Want(want.Day.String())
		c.Prompt("p", map[string]string{"mail": "x", "day": "2026-01-31"}).WantError("an email address")
		wantSame(t, "from the client", outcomeOf(c.CallTool(t.Context(), "t", want, nil)), `{"mail":"a@example.com","day":"2026-01-31"}`)
		if !c.Server().Version.Has(protocol.FormElicitation) {
			return
		}
		var got [2]booking
		c.Tool("ask", nil, mcptest.Accept(want)).Decode(&got)
		wantSame(t, "kept and answered", got == [2]booking{want, want}, true)
		c.Tool("ask", nil, mcptest.Accept(booking{Mail: "x"})).WantError("an email address")
	})
}

func TestAResultsDateIsRefusedOnlyIfItIsSureToBeATimestamp(t *testing.T) {
	if _, err := mcp.OutputSchemaFor[struct {
		Text string               `format:"date"`
		Own  verbatim             `format:"date"`
		Nil  struct{ *time.Time } `format:"date"` // Its zero value panics.
	}](); err != nil {
		t.Error(err)
	}
}

func TestFormatsThatCannotBeHonoured(t *testing.T) {
	wantRefusedTool(t, echoTool[struct {
		V []time.Time `format:"time"`
	}](), "field V", "a date or a date-time")
	wantRefusedTool(t, mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(context.Context, struct{}) (out struct {
		V time.Time `format:"unix"`
	}, _ error) {
		return out, nil
	}), "output schema", "a date or a date-time")
	wantRefusedTool(t, echoTool[struct {
		V struct{ time.Time } `format:"date"`
	}](), "cannot read a date")
	wantRefusedTool(t, mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(context.Context, struct{}) (out struct {
		V []struct{ time.Time } `format:"date"`
	}, _ error) {
		return out, nil
	}), "output schema", "cannot write a date")
	wantRefusedTool(t, echoTool[struct {
		V time.Duration `format:"duration"`
	}](), "suits a string")
	wantRefusedTool(t, echoTool[struct {
		V string `format:"datetime"`
	}](), `did you mean "date-time"`)
	wantRefusedTool(t, echoTool[struct {
		V time.Time `format:"date" default:"tomorrow"`
	}](), "tag default", "a date")
}
