package protocol_test

import (
	"testing"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const (
	june   = protocol.V20250618
	legacy = protocol.V20251125
	modern = protocol.V20260728
)

func TestShapeError(t *testing.T) {
	notFound := rpcerr.ResourceNotFound("x://a")
	for _, c := range []struct {
		v        protocol.Version
		id, want jsonrpc.ID
		code     int
	}{
		{modern, jsonrpc.IntID(0), jsonrpc.IntID(0), -32602},
		{modern, jsonrpc.NullID(), jsonrpc.ID{}, -32602},
		{legacy, jsonrpc.ID{}, jsonrpc.ID{}, -32002},
		{june, jsonrpc.ID{}, jsonrpc.NullID(), -32002},
	} {
		if m := c.v.ShapeError(c.id, notFound); m.ID != c.want || m.Error.Code != c.code || notFound.Code != -32002 {
			t.Errorf("%s: got id %q and %v", c.v, m.ID, m.Error)
		}
	}
}

func TestReservedCodesAreNotEmitted(t *testing.T) {
	for code, want := range map[int]int{-32019: -32019, -32022: -32022, -32023: -32603, -32042: -32603, -32099: -32603, -32100: -32100} {
		for v, want := range map[protocol.Version]int{modern: want, legacy: code} {
			if got := v.ShapeError(jsonrpc.IntID(1), &jsonrpc.Error{Code: code}).Error.Code; got != want {
				t.Errorf("%s: %d became %d, want %d", v, code, got, want)
			}
		}
	}
}
