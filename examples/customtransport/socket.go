package main

import (
	"cmp"
	"context"
	"log"
	"net"
	"sync"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/transport"
)

// grace is how long calls may go on once their client has left or the server stops.
const grace = 5 * time.Second

// serve serves each connection until ctx ends, and then shuts srv down. The
// server's Limits.MaxStreams bounds the connections.
func serve(ctx context.Context, srv *mcp.Server, listener net.Listener) error {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	calls := context.WithoutCancel(ctx) // They end by Shutdown.
	var connections sync.WaitGroup
	defer connections.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() != nil {
				err = nil
			}
			last, cancel := context.WithTimeout(calls, grace)
			defer cancel()
			return cmp.Or(err, srv.Shutdown(last))
		}
		connections.Go(func() {
			if err := transport.ServeStream(calls, srv, &frames{conn: conn}, &transport.StreamOptions{DrainTimeout: grace}); err != nil {
				log.Print("a connection failed: ", err)
			}
		})
	}
}

// endpoint is the client's side of the transport.
func endpoint(socket string) client.Dialer {
	return func(ctx context.Context) (jsonrpc.Stream, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		if err != nil {
			return nil, err
		}
		return &frames{conn: conn}, nil
	}
}
