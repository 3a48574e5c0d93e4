package openapi

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
)

// A converter makes the tools of one document.
type converter struct {
	opts    Options
	doc     *document
	schemas *schemaReader
	servers *servers
	routes  routeReader
	trust   trust
	// The tools share these two, and keep them after the converter is gone.
	sender    *sender
	succeeded *atomic.Bool
}

func newConverter(source []byte, opts Options) (*converter, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	opts.MaxSchemaBytes = cmp.Or(opts.MaxSchemaBytes, 64<<10)
	doc, err := parseDocument(source, opts.DocumentURL, opts.Files)
	if err != nil {
		return nil, err
	}
	servers, err := newServers(doc, &opts)
	if err != nil {
		return nil, err
	}
	trust, err := newTrust(&opts, servers)
	if err != nil {
		return nil, err
	}
	credentials, err := readCredentials(doc)
	if err != nil {
		return nil, err
	}
	schemas := newSchemaReader(doc)
	return &converter{
		opts: opts, doc: doc, schemas: schemas, servers: servers, trust: trust,
		routes: routeReader{doc, schemas, servers, credentials},
		sender: newSender(&opts), succeeded: new(atomic.Bool),
	}, nil
}

// convertAll returns the tools of the chosen endpoints, and the endpoints that have none.
func (c *converter) convertAll(all, chosen []*endpoint) (tools []*tool, skipped []Skip, err error) {
	owners, restrictions := map[string]*endpoint{}, map[*endpoint]restriction{}
	for _, e := range chosen {
		restrictions[e] = restriction{} // The author has not withheld one that is skipped.
		r, err := c.routes.read(e)
		var t *tool
		if err == nil {
			op := newOperation(e, r)
			if err := op.edit(c.opts.Edit); err != nil {
				return nil, nil, fmt.Errorf("operation %s: %w", e.name, err)
			}
			t, err = c.newTool(e, op)
		}
		if err != nil {
			skipped = append(skipped, Skip{e.name, e.method, e.path, err})
			continue
		}
		if other := owners[t.info.Name]; other != nil {
			return nil, nil, fmt.Errorf("operations %s and %s are both named %q", other.name, e.name, t.info.Name)
		}
		owners[t.info.Name], restrictions[e] = e, t.restriction()
		tools = append(tools, t)
	}
	rivals := findRivals(c.doc, all, restrictions)
	for _, t := range tools {
		t.route.scopes, t.route.rivals = t.info.Scopes, rivals
	}
	return tools, skipped, nil
}

func (c *converter) newTool(e *endpoint, op *Operation) (*tool, error) {
	info, r := op.Tool, op.route
	results := &resultMaker{
		route: r, name: info.Name, limit: c.opts.MaxResponseBytes,
		keep: newFieldSet(op.Keep), trim: op.Trim, succeeded: c.succeeded,
	}
	if keepsBasePath(&c.opts, c.servers) {
		results.basePath = strings.TrimRight(r.base.Path, "/")
	}
	r.settleTwin()
	r.body.dropIdleRules()
	var err error
	if info.InputSchema, err = c.schemas.publish(inputSchema(r, c.schemas), false, c.opts.MaxSchemaBytes); err != nil {
		return nil, err
	}
	if c.opts.OutputSchemas && !results.trims() {
		output, err := outputSchema(e, c.doc, c.schemas)
		if output != nil {
			info.OutputSchema, err = c.schemas.publish(output, true, c.opts.MaxSchemaBytes)
		}
		if err != nil {
			return nil, err
		}
	}
	results.structured = info.OutputSchema != nil
	r.body.others = nil
	for _, a := range r.arguments {
		for _, s := range c.schemas.alternatives(a.schema) {
			a.types |= s.types
		}
		a.schema = nil
	}
	if err := c.trust.check(r); err != nil {
		return nil, err
	}
	return &tool{info, r, c.sender, results}, nil
}
