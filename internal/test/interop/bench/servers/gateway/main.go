// Gateway serves one upstream through Tenon's gateway, under its own names.
package main

import (
	"flag"
	"log"

	"github.com/tenon/tenon/internal/test/interop/bench/app"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/transport"
)

func main() {
	url := flag.String("upstream", "", "the upstream's URL")
	flag.Parse()
	g, err := gateway.New("gateway", "1.0.0", []gateway.Upstream{{Name: "bench", Endpoint: client.HTTP{URL: *url}}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	app.Serve(transport.NewHTTPHandler(g.Scoped("bench"), nil))
}
