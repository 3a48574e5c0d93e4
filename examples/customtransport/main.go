// Customtransport serves every revision over a transport of its own: length-prefixed
// frames on a Unix socket. The transport only moves messages (frames.go) and accepts
// connections (socket.go). Negotiation, questions and cancellation come with
// transport.ServeStream.
//
//	customtransport SOCKET        serves
//	customtransport -call SOCKET  calls that server once in each era
//
// Whoever may open the socket may call, so put it in a private folder.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

type nameForm struct {
	Name string `json:"name" minLength:"1"`
}

func greet(ctx context.Context, _ struct{}) (string, error) {
	form, err := mcp.Elicit[nameForm](ctx, "name", "What is your name?")
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Hello, %s, in %s!", form.Name, mcp.RequestFrom(ctx).Version), nil
}

func newServer() *mcp.Server {
	srv := mcp.NewServer("customtransport", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "greet", Description: "Ask the user's name, and greet them."}, greet))
	return srv
}

// call prints what greet says to a client of one revision.
func call(ctx context.Context, out io.Writer, socket string, v protocol.Version) error {
	c, err := client.Connect(ctx, endpoint(socket), &client.Options{
		Version:      v,
		Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}},
		Answer: func(context.Context, protocol.InputRequest) (any, error) {
			return protocol.ElicitResult{Action: protocol.ActionAccept, Content: json.RawMessage(`{"name":"Ada"}`)}, nil
		},
	})
	if err != nil {
		return err
	}
	defer c.Close()
	result, err := c.CallTool(ctx, "greet", nil, nil)
	if err != nil {
		return err
	}
	for _, block := range result.Content {
		fmt.Fprintln(out, block.Text)
	}
	return nil
}

func main() {
	calling := flag.Bool("call", false, "call the server at SOCKET instead of serving")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: customtransport [-call] SOCKET")
	}
	if err := run(flag.Arg(0), *calling); err != nil {
		log.Fatal(err)
	}
}

func run(socket string, calling bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if calling {
		if err := call(ctx, os.Stdout, socket, protocol.V20251125); err != nil {
			return err
		}
		return call(ctx, os.Stdout, socket, protocol.V20260728)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	log.Print("serving at ", socket)
	return serve(ctx, newServer(), listener)
}
