// Jobs serves a long tool that reports progress and asks a question, on one
// replica or many.
//
//	go run .                # stdio, in memory
//	go run . -http :8080    # HTTP at /mcp, in memory
//
// Replicas share a Redis and a secret of 32 bytes or more:
//
//	export TENON_KEY=$(openssl rand -base64 32)
//	go run . -http :8081 -redis redis://localhost:6379
//	go run . -http :8082 -redis redis://localhost:6379
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/redisstore"
)

func main() {
	addr := flag.String("http", "", "serve HTTP on this `address`, such as :8080, instead of stdio")
	redisURL := flag.String("redis", "", "share state with other replicas through the Redis at this `URL`; needs TENON_KEY")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, *addr, *redisURL, os.Getenv("TENON_KEY")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, addr, redisURL, key string) error {
	const advice = "a secret of 32 bytes or more, such as the output of: openssl rand -base64 32"
	var opts mcp.Options
	switch key = strings.TrimSpace(key); { // A secret from a file often ends in a line break.
	case len(key) >= 32:
		opts.Keys = [][]byte{[]byte(key)}
	case key != "":
		return fmt.Errorf("TENON_KEY has %d bytes; it must be %s", len(key), advice)
	case redisURL != "":
		return errors.New("-redis needs TENON_KEY, the same on every replica: " + advice)
	}
	if redisURL != "" {
		config, err := redis.ParseURL(redisURL)
		if malformed, ok := errors.AsType[*url.Error](err); ok {
			err = malformed.Err // Without the URL, which may hold a password.
		}
		if err != nil {
			return fmt.Errorf("-redis needs a URL such as redis://localhost:6379: %w", err)
		}
		client := redis.NewClient(config)
		defer client.Close()
		opts.Store = redisstore.New(client)
	}
	return newServer(&opts).Run(ctx, &mcp.RunOptions{Addr: addr})
}
