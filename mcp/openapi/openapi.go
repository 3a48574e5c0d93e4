package openapi

import (
	"cmp"
	"errors"

	"github.com/pb33f/libopenapi/datamodel/low/base"

	"github.com/tenon/tenon/mcp"
)

// An API is the result of converting a document.
type API struct {
	// Title, Version and Description are from the document's info.
	Title, Version, Description string
	// Tools are in the order of the document.
	Tools []mcp.Tool
	// Skipped lists the chosen operations that did not become tools. Webhooks and
	// callbacks are requests that the API sends, so they are in neither list.
	Skipped []Skip
}

// Install converts a document as [Load] does, and adds its tools to srv: all of them or,
// with an error, none.
func Install(srv *mcp.Server, document []byte, opts *Options) (*API, error) {
	api, err := Load(document, opts)
	if err != nil {
		return nil, err
	}
	if err := srv.Update(mcp.Changes{Tools: api.Tools}); err != nil {
		return nil, err
	}
	return api, nil
}

// Load makes a tool of each chosen operation of a document. opts may be nil.
//
// An operation that cannot be converted is listed in API.Skipped. The error is for
// a file that is no OpenAPI document, and for a mistake in opts.
func Load(document []byte, opts *Options) (*API, error) {
	c, err := newConverter(document, *cmp.Or(opts, &Options{}))
	if err != nil {
		return nil, err
	}
	defer c.schemas.patterns.close()
	all, unreadable := c.doc.endpoints()
	nameEndpoints(all)
	chosen, err := choose(all, &c.opts)
	if err != nil {
		return nil, err
	}
	if err := checkVariables(c.doc, all, c.opts.Variables); err != nil {
		return nil, err
	}
	tools, skipped, err := c.convertAll(all, chosen)
	if err != nil {
		return nil, err
	}
	for _, skip := range skipped {
		if len(tools) == 0 && errors.Is(skip.Err, ErrNoBaseURL) {
			return nil, skip.Err
		}
	}
	info := model[base.Info](c.doc.root.get("info"))
	api := &API{Title: text(info.Title), Version: text(info.Version), Description: text(info.Description), Skipped: append(unreadable, skipped...)}
	for _, t := range tools {
		api.Tools = append(api.Tools, t)
	}
	return api, nil
}
