// Jobs serves a long tool that reports progress and asks a question, on one
// replica or many. After a restart, a task goes on from its last page.
//
//	go run .                # stdio, in memory
//	go run . -http :8080    # HTTP at /mcp, with tasks in a file of the user's state folder
//
// Replicas share PostgreSQL or Redis, and a secret of 32 bytes or more:
//
//	export TENON_KEY=$(openssl rand -base64 32)
//	go run . -http :8081 -store postgres://localhost/jobs
//	go run . -http :8082 -store postgres://localhost/jobs
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/storeurl"
)

func main() {
	addr := flag.String("http", "", "serve HTTP on this `address`, such as :8080, instead of stdio")
	storeURL := flag.String("store", "", "keep tasks at this `URL`: sqlite:PATH, memory:, or with TENON_KEY postgres://... or redis://...\n"+
		"(default with -http: tenon/jobs.db in the user's state folder)")
	if err := storeurl.CheckArgs(flag.CommandLine, os.Args[1:]); err != nil {
		log.Fatal(err)
	}
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatal("unexpected argument; see -help")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *addr, *storeURL); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addr, storeURL string) error {
	var defaultFile string
	if addr != "" {
		defaultFile = "jobs.db"
	}
	var opts mcp.Options
	store, err := storeurl.Configure(ctx, &opts, storeURL, defaultFile)
	if err != nil {
		return err
	}
	defer store.Close()
	return newServer(&opts).Run(ctx, &mcp.RunOptions{Addr: addr})
}
