package client

import (
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
)

// asSent returns one of the client's own ids, which a server may echo as "2" or 2.0.
func asSent(echoed jsonrpc.ID) jsonrpc.ID {
	if n, ok := jsonx.Integer(echoed.String()); ok {
		return jsonrpc.IntID(n)
	}
	return echoed
}
