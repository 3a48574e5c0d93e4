package openapicmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/cmd/tenon/internal/serve"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/openapi"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
)

// A config is the flags, and the headers from the environment.
type config struct {
	spec, url            string
	only, trusted        []string
	write, search, check bool
	budget               int
	header               string
	serving              serve.Flags
}

func load(ctx context.Context, c config) (*openapi.API, error) {
	if c.spec == "" {
		return nil, command.Usagef(`-spec is required; see "tenon help openapi"`)
	}
	opts := &openapi.Options{BaseURL: c.url, TrustedOrigins: c.trusted, Include: c.only, Write: c.write}
	if isURL(c.spec) {
		opts.DocumentURL = c.spec
	}
	credential, err := parseCredential(c.header, cmp.Or(c.url, opts.DocumentURL))
	if err != nil {
		return nil, err
	}
	if len(credential.header) > 0 {
		opts.Prepare = credential.prepare
	}
	opts.Edit = func(op *openapi.Operation) {
		name := op.Tool.Name
		if c.search && slices.Contains([]string{"search_tools", "call_tool", "call_readonly_tool"}, name) || c.budget != 0 && name == overflow.ToolName {
			op.Tool.Name = "api_" + name
		}
	}
	document, err := readDocument(ctx, c.spec, credential, opts)
	if err != nil {
		return nil, fmt.Errorf("-spec: %w", err)
	}
	defer openFolder(c.spec, opts)()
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
	srv := mcp.NewServer(cmp.Or(api.Title, "openapi"), cmp.Or(api.Version, command.Version()), nil)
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
