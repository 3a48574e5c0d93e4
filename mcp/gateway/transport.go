package gateway

import (
	"cmp"
	"net/http"

	"github.com/tenon/tenon/mcp/client"
)

// streamWindow is how much of a reply HTTP/2 takes in before the gateway has room to read it.
// Go's default is 4 MiB for each call.
const streamWindow = 256 << 10

// withOwnTransport gives an endpoint that has no Client network connections of its own, and
// returns a function to call after its use.
func withOwnTransport(to client.HTTP) (_ client.HTTP, release func()) {
	common, ok := http.DefaultTransport.(*http.Transport)
	if !ok || to.Client != nil {
		return to, func() {}
	}
	own := common.Clone()
	own.MaxIdleConnsPerHost = own.MaxIdleConns // The default of 2 makes concurrent calls dial anew.
	own.HTTP2 = cmp.Or(own.HTTP2, &http.HTTP2Config{})
	own.HTTP2.MaxReceiveBufferPerStream = streamWindow
	to.Client = &http.Client{Transport: own}
	return to, own.CloseIdleConnections
}
