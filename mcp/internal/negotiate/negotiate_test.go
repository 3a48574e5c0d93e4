package negotiate_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/negotiate"
	"github.com/tenon/tenon/protocol"
)

const (
	oldest = protocol.V20241105
	march  = protocol.V20250326
	june   = protocol.V20250618
	legacy = protocol.V20251125
	modern = protocol.V20260728
)

func serve(t *testing.T, versions ...protocol.Version) negotiate.Served {
	t.Helper()
	s, err := negotiate.NewServed(versions...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func codeOf(err *jsonrpc.Error) int {
	if err == nil {
		return 0
	}
	return err.Code
}

func TestServe(t *testing.T) {
	if got := serve(t, march, modern, march).Versions(); !slices.Equal(got, []protocol.Version{modern, march}) {
		t.Errorf("got %v", got)
	}
	if _, err := negotiate.NewServed("2025-01-01"); err == nil || !strings.Contains(err.Error(), "2025-01-01") {
		t.Errorf("an unknown version: %v", err)
	}
	for _, v := range serve(t).Versions() {
		if v.Has(protocol.Handshake) == v.Has(protocol.Stateless) || v.HasMethod("ping") == v.HasMethod("server/discover") || !v.HasMethod("acme/own") {
			t.Errorf("%s is not of exactly one era", v)
		}
	}
	if protocol.Version("2099-01-01").Has(0) {
		t.Error("an unknown version has features")
	}
}

func TestInitialize(t *testing.T) {
	for requested, want := range map[protocol.Version]protocol.Version{march: march, june: june, oldest: june, legacy: june, modern: june, "": june} {
		if got, err := serve(t, march, june, modern).Initialize(requested); got != want || err != nil {
			t.Errorf("%q: got %s, %v", requested, got, err)
		}
	}
	if _, err := serve(t, modern).Initialize(legacy); codeOf(err) != protocol.CodeUnsupportedVersion || !strings.Contains(err.Message, string(modern)) {
		t.Errorf("with no legacy revision: %v", err)
	}
}

func TestChoose(t *testing.T) {
	type claims = negotiate.Claims
	const unsupported, mismatch = protocol.CodeUnsupportedVersion, protocol.CodeHeaderMismatch
	all, recent := serve(t), serve(t, legacy, modern)
	for name, c := range map[string]struct {
		served negotiate.Served
		claims claims
		want   protocol.Version
		code   int
	}{
		"nothing said":            {all, claims{}, march, 0},
		"a header":                {all, claims{Header: june}, june, 0},
		"a session over a header": {all, claims{Header: june, Session: oldest}, oldest, 0},
		"a modern header":         {all, claims{Header: modern, Session: june}, modern, 0},
		"_meta over a session":    {all, claims{HasMeta: true, Meta: modern, Session: june}, modern, 0},
		"a bare discover":         {all, claims{Method: "server/discover"}, modern, 0},
		"_meta with no header":    {all, claims{HasMeta: true, Meta: modern, NeedsHeader: true}, modern, mismatch},
		"_meta against a header":  {all, claims{HasMeta: true, Meta: modern, Header: june}, modern, mismatch},
		"_meta with no string":    {all, claims{HasMeta: true}, modern, jsonrpc.CodeInvalidParams},
		"legacy in _meta":         {all, claims{HasMeta: true, Meta: legacy}, modern, unsupported},
		"unknown in _meta":        {all, claims{HasMeta: true, Meta: "2099-01-01"}, modern, unsupported},
		"an unknown header":       {all, claims{Header: "1"}, modern, unsupported},
		"an unserved header":      {recent, claims{Header: oldest}, oldest, unsupported},
		"an unserved session":     {recent, claims{Session: june}, june, unsupported},
		"an unserved default":     {recent, claims{Method: "tools/list"}, modern, unsupported},
		"a header is needed":      {recent, claims{Method: "tools/list", NeedsHeader: true}, modern, mismatch},
		"modern alone, no header": {serve(t, modern), claims{Method: "tools/list", NeedsHeader: true}, modern, mismatch},
		"initialize all the same": {recent, claims{Method: "initialize"}, legacy, 0},
		"ping before initialize":  {recent, claims{Method: "ping"}, legacy, 0},
		"modern alone":            {serve(t, modern), claims{Method: "tools/list"}, modern, 0},
		"legacy alone":            {serve(t, legacy), claims{HasMeta: true, Meta: modern}, modern, unsupported},
	} {
		if got, err := c.served.Choose(c.claims); got != c.want || codeOf(err) != c.code {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestRefusedVersionIsEchoedWithinBounds(t *testing.T) {
	for sent, want := range map[string]string{"1900": "1900", strings.Repeat("é", 500): strings.Repeat("é", 64), "a\xff": ""} {
		_, fault := serve(t, modern).Choose(negotiate.Claims{Header: protocol.Version(sent)})
		var data protocol.UnsupportedVersionData
		if err := json.Unmarshal(fault.Data, &data); err != nil || string(data.Requested) != want || !slices.Equal(data.Supported, []protocol.Version{modern}) {
			t.Errorf("got %s, %v", fault.Data, err)
		}
	}
}
