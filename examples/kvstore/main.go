// Kvstore keeps keys and values in memory. It implements mcp.Tool, mcp.Resource and
// mcp.Prompt on types of its own, where the other examples use functions.
//
//	kvstore [-http ADDR]
//
// It serves stdio, or with -http the path /mcp, on 127.0.0.1 unless ADDR names a host.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp"
)

func newServer(maxKeys int) *mcp.Server {
	srv := mcp.NewServer("kvstore", "1.0.0", nil)
	db := newStore(maxKeys, func(key string) { srv.ResourceUpdated(uriOf(key)) })
	srv.AddTools(getTool{db}, setTool{db}, listTool{db}, deleteTool{db})
	srv.AddResources(valueResource{db})
	srv.AddPrompts(explainPrompt{db})
	return srv
}

func main() {
	addr := flag.String("http", "", "serve HTTP at `ADDR`, such as :8080, instead of stdio")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; usage: kvstore [-http ADDR]", flag.Arg(0))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := newServer(10_000).Run(ctx, &mcp.RunOptions{Addr: *addr}); err != nil {
		log.Fatal(err)
	}
}
