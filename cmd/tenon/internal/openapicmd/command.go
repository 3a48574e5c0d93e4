// Openapi serves an existing HTTP API as MCP tools, from its OpenAPI document.
//
//	go run . -spec api.yaml -check
//	export OPENAPI_HEADER='Authorization: Bearer ...'
//	go run . -spec api.yaml -url https://api.example.com -only 'tag:issues' -write
//
// It speaks stdio unless -http is given. If TENON_API_KEY is set, HTTP callers must
// send it as a bearer token. An address beyond loopback needs that key, or -open.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/openapi"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
)

type config struct {
	spec, url, addr      string
	only                 []string
	write, search, check bool
	budget               int
	header, key          string
	open                 bool
}

func main() {
	log.SetFlags(0)
	c := config{header: os.Getenv("OPENAPI_HEADER"), key: os.Getenv("TENON_API_KEY")}
	flag.StringVar(&c.spec, "spec", "", "the OpenAPI or Swagger document: a `file` or a URL")
	flag.StringVar(&c.url, "url", "", "the API's base `URL`, in place of the document's servers")
	flag.StringVar(&c.addr, "http", "", "serve HTTP on this `address`, such as :8080, instead of stdio")
	flag.BoolVar(&c.open, "open", false, "serve anyone who reaches the -http address, even beyond loopback, if TENON_API_KEY is not set")
	flag.Func("only", "serve the operations whose id, tag, path or method matches this `pattern`, such as '/pets/*'; may be repeated", func(pattern string) error {
		c.only = append(c.only, pattern)
		return nil
	})
	flag.BoolVar(&c.write, "write", false, "also serve the operations that change things")
	flag.BoolVar(&c.search, "search", false, "list a tool that searches the operations, in place of all of them")
	flag.IntVar(&c.budget, "budget", 0, "shorten a result to this many `characters`, and keep the rest for the tool read_result")
	flag.BoolVar(&c.check, "check", false, "print the tools, their size and what was skipped, and exit")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: openapi -spec FILE|URL [flags]")
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "OPENAPI_HEADER holds headers for the API, one a line, such as 'Authorization: Bearer TOKEN'.")
		fmt.Fprintln(os.Stderr, "TENON_API_KEY holds the bearer token, of 16 or more characters, that HTTP callers must send.")
	}
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; see -help", flag.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, c, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, c config, out io.Writer) error {
	opts, err := runOptions(c.addr, c.key, c.open)
	if err != nil {
		return err
	}
	api, err := load(ctx, c)
	if err != nil {
		return err
	}
	if c.check {
		if err := report(out, api); err != nil {
			return err
		}
	} else {
		for _, skip := range api.Skipped {
			slog.Warn("skipped", "operation", skip.String())
		}
	}
	srv, err := newServer(api, c)
	if err != nil {
		return err
	}
	if c.check {
		return srv.Shutdown(ctx)
	}
	return srv.Run(ctx, opts)
}

func load(ctx context.Context, c config) (*openapi.API, error) {
	if c.spec == "" {
		return nil, errors.New("-spec is required; see -help")
	}
	opts := &openapi.Options{BaseURL: c.url, Include: c.only, Write: c.write}
	if c.budget != 0 {
		opts.MaxResponseBytes = 4 << 20 // The model reads text in parts, so more of it can be kept.
	}
	if isURL(c.spec) {
		opts.DocumentURL = c.spec
	}
	credential, err := parseCredential(c.header, cmp.Or(c.url, opts.DocumentURL))
	if err != nil {
		return nil, err
	}
	opts.Prepare = credential.prepare
	opts.Edit = func(op *openapi.Operation) {
		name := op.Tool.Name
		if c.search && slices.Contains([]string{"search_tools", "call_tool", "call_readonly_tool"}, name) || c.budget != 0 && name == overflow.ToolName {
			op.Tool.Name = "api_" + name
		}
	}
	document, err := readDocument(ctx, c.spec, credential)
	if err != nil {
		return nil, fmt.Errorf("-spec: %w", err)
	}
	api, err := openapi.Load(document, opts)
	if errors.Is(err, openapi.ErrNoBaseURL) {
		if !c.check {
			return nil, fmt.Errorf("%w; give it with -url", err)
		}
		slog.Warn("serving this document needs -url", "cause", err)
		opts.BaseURL, opts.Handler = "/", http.NotFoundHandler() // A check makes no call.
		api, err = openapi.Load(document, opts)
	}
	return api, err
}

func newServer(api *openapi.API, c config) (*mcp.Server, error) {
	if len(api.Tools) == 0 && len(api.Skipped) == 0 && !c.write {
		return nil, errors.New("the document has no reading operations; -write serves any others")
	} else if len(api.Tools) == 0 {
		return nil, errors.New("no operation became a tool")
	}
	srv := mcp.NewServer(cmp.Or(api.Title, "openapi"), cmp.Or(api.Version, "1.0.0"), nil)
	if c.budget != 0 {
		if err := overflow.Install(srv, &overflow.Options{Budget: c.budget}); err != nil {
			return nil, fmt.Errorf("-budget: %w", err)
		}
	}
	if c.search {
		if err := toolsearch.Install(srv, &toolsearch.Options{Topics: topics(api)}); err != nil {
			return nil, fmt.Errorf("-search: %w", err)
		}
	}
	return srv, srv.Update(mcp.Changes{Tools: api.Tools})
}

// topics tells a model what it can search for: the API's title and tags.
func topics(api *openapi.API) string {
	words := []string{api.Title}
	for _, tool := range api.Tools {
		for _, tag := range tool.Info().Tags {
			if !slices.Contains(words, tag) {
				words = append(words, tag)
			}
		}
	}
	return fmt.Sprintf("%.500s", strings.Trim(strings.Join(words, ", "), ", ")) // At most 2,000 bytes.
}
