// App shows the disk usage of a folder as a chart that one can click into, in a host
// that has the MCP Apps extension. Any other client gets the same figures as text.
//
//	app [-http ADDR [-open]] [DIR]
//
// DIR is the working directory by default. It serves stdio, or with -http the
// path /mcp, on 127.0.0.1 unless ADDR names a host. If TENON_API_KEY is set, HTTP
// callers must send it as a bearer token. An address beyond loopback needs that key,
// or -open.
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
	"github.com/tenon/tenon/protocol"
)

//go:embed view
var viewFiles embed.FS

func newServer(d disk) (*mcp.Server, error) {
	srv := mcp.NewServer("disk-usage", "1.0.0", nil)
	readOnly := &protocol.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)}
	return srv, apps.Install(srv, apps.View{
		URI:    "ui://disk-usage/chart",
		Title:  "Disk usage",
		FS:     viewFiles,
		Page:   "view/index.html",
		Bridge: true,
		Border: new(true),
		Tools: []mcp.Tool{mcp.NewTool(mcp.ToolInfo{
			Name:        "disk_usage",
			Title:       "Disk usage",
			Description: "Show what takes the most space in a folder.",
			Annotations: readOnly,
		}, d.usage)},
		ViewOnlyTools: []mcp.Tool{mcp.NewTool(mcp.ToolInfo{
			Name:        "open_folder",
			Description: "Measure the folder that the user has clicked in the chart.",
			Annotations: readOnly,
		}, d.usage)},
	})
}

func main() {
	log.SetFlags(0)
	addr := flag.String("http", "", "serve HTTP at `ADDR`, such as :8080, instead of stdio")
	open := flag.Bool("open", false, "serve anyone who reaches ADDR, even beyond loopback, if TENON_API_KEY is not set")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: app [-http ADDR [-open]] [DIR]")
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "TENON_API_KEY holds the bearer token, of 16 or more characters, that HTTP callers must send.")
	}
	flag.Parse()
	if flag.NArg() > 1 {
		log.Fatalf("app: it takes flags and then one folder, but got %q", flag.Args())
	}
	if err := run(flag.Arg(0), *addr, *open); err != nil {
		log.Fatal("app: ", err)
	}
}

func run(dir, addr string, open bool) error {
	opts, err := runOptions(addr, os.Getenv("TENON_API_KEY"), open)
	if err != nil {
		return err
	}
	d, err := openDisk(dir)
	if err != nil {
		return err
	}
	defer d.root.Close()
	srv, err := newServer(d)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return srv.Run(ctx, opts)
}
