// Gateway serves the MCP servers of a configuration file as one server on stdio, with
// tools named server__tool. In this folder:
//
//	go run . servers.jsonc
//
// "tenon gateway" is the full program, with HTTP, keys, sign-in and reloading.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/mcp/gateway"
)

func newGateway(path string) (*gateway.Gateway, error) {
	file, err := config.Load(path, nil)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		log.Print(warning)
	}
	var upstreams []gateway.Upstream
	for _, name := range file.Names() {
		server, err := file.Server(name)
		if err != nil {
			return nil, err
		}
		for _, warning := range server.Warnings {
			log.Print(warning)
		}
		// The endpoint carries the file's bans and timeouts.
		upstreams = append(upstreams, gateway.Upstream{Name: name, Endpoint: server.Endpoint})
	}
	return gateway.New("gateway", "1.0.0", upstreams, nil)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gateway FILE")
	}
	g, err := newGateway(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Callers act with the file's credentials, so set HTTP.Auth if you give Run an address.
	err = g.Server().Run(ctx, nil)
	// Run has waited for the calls. Shutdown stops the subprocesses.
	if err := errors.Join(err, g.Shutdown(context.Background())); err != nil {
		log.Fatal(err)
	}
}
