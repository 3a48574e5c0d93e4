package transport_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/transport"
)

func ExampleNewHTTPHandler() {
	mux := http.NewServeMux()
	mux.Handle("/mcp", transport.NewHTTPHandler(mcp.NewServer("tickets", "1.0.0", nil), &transport.HTTPOptions{
		AllowedHosts:   []string{"mcp.example.com"},
		AllowedOrigins: []string{"https://app.example.com"},
	}))
	site := httptest.NewServer(mux)
	defer site.Close()

	res, err := http.Post(site.URL+"/mcp", "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		log.Fatal(err)
	}
	defer res.Body.Close()
	_, _ = io.Copy(os.Stdout, res.Body)
	// Output: {"jsonrpc":"2.0","id":1,"result":{}}
}

// Any reader and writer, such as a socket, can carry the framing of stdio.
func ExampleServeStream() {
	in := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	var out strings.Builder
	err := transport.ServeStream(context.Background(), mcp.NewServer("tickets", "1.0.0", nil), jsonrpc.NewLineStream(in, &out, nil), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(out.String())
	// Output: {"jsonrpc":"2.0","id":1,"result":{}}
}

func ExamplePipe() {
	srv := mcp.NewServer("greeter", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "greet"}, func(context.Context, struct{}) (string, error) { return "hello", nil }))

	ctx := context.Background()
	conn := jsonrpc.NewConn(transport.Pipe(ctx, srv, nil), nil)
	defer conn.Close()
	result, err := conn.Call(ctx, "tools/call", json.RawMessage(`{"name":"greet"}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(result))
	// Output: {"content":[{"type":"text","text":"hello"}]}
}

// A transport with no connections, such as a queue, hands over one message at a time.
func ExampleExchange() {
	var h transport.Handler = mcp.NewServer("tickets", "1.0.0", nil)
	out := h.Handle(context.Background(), &transport.Exchange{Body: []byte(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)})
	fmt.Println(out.Status, string(out.Reply))
	// Output: 200 {"jsonrpc":"2.0","id":1,"result":{}}
}
