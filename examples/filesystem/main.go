// Filesystem lets a model read, list and search one folder, and nothing outside it.
//
//	filesystem [-http ADDR [-open]] [DIR]
//
// DIR is the working directory by default. It serves stdio, or with -http the
// path /mcp, on 127.0.0.1 unless ADDR names a host. If TENON_API_KEY is set, HTTP
// callers must send it as a bearer token. An address beyond loopback needs that key,
// or -open.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func newServer(f *folder) *mcp.Server {
	srv := mcp.NewServer("filesystem", "1.0.0", &mcp.Options{
		Instructions: "Read-only access to one folder. Paths are relative to it; copy a name that is shown in quotes with its quotes. " +
			"A note in square brackets at the end of a result is not part of any file.",
	})
	readOnly := &protocol.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)}
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{
			Name:        "read_file",
			Description: "Read a text file or an image (PNG, JPEG, GIF, WebP). A long text comes in parts, and each part says how to get the next.",
			Annotations: readOnly,
		}, f.read),
		mcp.NewTool(mcp.ToolInfo{
			Name:        "list_directory",
			Description: "List a folder, sorted by name, with each entry marked [DIR] or [FILE].",
			Annotations: readOnly,
		}, f.list),
		mcp.NewTool(mcp.ToolInfo{
			Name: "search_files",
			Description: "Find the lines that contain a text, as path:line: text, 100 at a time. With a glob and no pattern, find files by name. " +
				"Hidden files and folders, and what .gitignore names, are skipped unless given as the path. Binary files and symbolic links are skipped.",
			Annotations: readOnly,
		}, f.search),
	)
	srv.AddResourceSource(mcp.NewFS(f.root.FS(), nil))
	return srv
}

func main() {
	log.SetFlags(0)
	addr := flag.String("http", "", "serve HTTP at `ADDR`, such as :8080, instead of stdio")
	open := flag.Bool("open", false, "serve anyone who reaches ADDR, even beyond loopback, if TENON_API_KEY is not set")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: filesystem [-http ADDR [-open]] [DIR]")
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "TENON_API_KEY holds the bearer token, of 16 or more characters, that HTTP callers must send.")
	}
	flag.Parse()
	dir := "."
	if flag.NArg() > 0 {
		dir = flag.Arg(0)
		_ = flag.CommandLine.Parse(flag.Args()[1:]) // Flags may follow DIR. A bad one exits.
	}
	if flag.NArg() > 0 {
		log.Fatalf("filesystem: it serves one folder, but got %q and %q; quote a path that has spaces", dir, flag.Arg(0))
	}
	if err := run(dir, *addr, *open); err != nil {
		log.Fatal("filesystem: ", err)
	}
}

func run(dir, addr string, open bool) error {
	opts, err := runOptions(addr, os.Getenv("TENON_API_KEY"), open)
	if err != nil {
		return err
	}
	f, err := openFolder(dir)
	if err != nil {
		return err
	}
	defer f.root.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return newServer(f).Run(ctx, opts)
}
