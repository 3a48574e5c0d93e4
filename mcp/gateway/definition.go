package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/toolname"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A definition is an upstream's tool, ready to publish. Checking arguments and results
// against its schemas is the upstream's business.
type definition struct {
	*protocol.Tool
	input, output json.Marshaler
	// What callers call it: in the scoped form, and after the prefix.
	scopedName, prefixedName string
	app                      appTool
	task                     taskTool
	legacy                   bool
}

// maxTools is low, since callers get all tools in one page.
const maxTools = 10_000

func toolList() list[definition] {
	return list[definition]{
		kind: mcp.KindTool, method: protocol.MethodListTools, member: "tools", maxEntries: maxTools,
		offered: func(c protocol.ServerCapabilities) bool { return c.Tools != nil },
		key:     func(d *definition) string { return d.Name },
		aliases: func(d *definition) []string { return []string{d.scopedName, d.prefixedName} },
		pages:   toolPages,
		prepare: define,
	}
}

// toolPages lists tools as the client's own type, from which it learns how to call them.
func toolPages(ctx context.Context, cl *client.Client, cursor string, opts *client.CallOptions) iter.Seq2[*client.Page[definition], error] {
	return func(yield func(*client.Page[definition], error) bool) {
		for got, err := range client.Pages[protocol.Tool](ctx, cl, protocol.MethodListTools, "tools", cursor, opts) {
			p := new(client.Page[definition])
			if err == nil {
				p.Next, p.Bytes = got.Next, got.Bytes
				for _, t := range got.Entries {
					p.Entries = append(p.Entries, &definition{Tool: t})
				}
			}
			if !yield(p, err) {
				return
			}
		}
	}
}

// define mends what would make a caller's client reject the whole list, and reports
// false for a tool that is past mending.
func define(r *remote, cl *client.Client, d *definition) bool {
	d.legacy = cl.Server().Version.Has(protocol.Handshake)
	if d.task = readTaskTool(d.Tool, r.Relay && !d.legacy); d.task.role != "" {
		r.hasTaskTools.Store(true)
	}
	if d.task.usual {
		d.Tool = d.task.describe(r.Name, d.Name)
	}
	if !jsonx.IsAbsent(d.InputSchema) {
		input, err := schema.Repair(d.InputSchema, schema.RepairOptions{Object: true, Input: true})
		if err != nil {
			r.warnings.once("gateway: left out a tool for its input schema", d.Name, "error", err)
			return false
		}
		d.input = json.RawMessage(input)
	}
	if !jsonx.IsAbsent(d.OutputSchema) {
		if output, err := schema.Repair(d.OutputSchema, schema.RepairOptions{Object: d.legacy}); err != nil {
			r.warnings.once("gateway: left out a tool's output schema", d.Name, "error", err)
		} else {
			d.output = json.RawMessage(output)
		}
	}
	delete(d.Extra, "execution") // The client runs the tasks of 2025-11-25 itself, and callers get the result.
	d.scopedName, d.prefixedName = publicName("", d.Name), publicName(r.Name+separator, d.Name)
	if d.prefixedName != d.Name && d.Name != "" {
		r.warnings.once("gateway: renamed a tool, since clients would refuse its name", d.Name, "as", r.Name+separator+d.prefixedName)
	}
	d.app = readAppTool(d.Meta)
	r.links.addStanding(d.app.view)
	return true
}

// portableLength is the longest tool name that every client takes.
const portableLength = 64

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	aliasEnd  = regexp.MustCompile(`_[0-9a-f]{8}$`)
)

// publicName returns what follows prefix in a tool's name. That is its own name, unless the
// specification forbids the two together, or only the prefix makes it too long for some
// clients. An alias ends in a digest, so that it is the same on every replica.
func publicName(prefix, own string) string {
	if toolname.Allowed(prefix+own) && (len(prefix+own) <= portableLength || len(own) > portableLength) {
		return own
	}
	sum := sha256.Sum256([]byte(own))
	end, plain := fmt.Sprintf("_%x", sum[:4]), notInName.ReplaceAllString(own, "_")
	return plain[:min(len(plain), max(portableLength-len(prefix)-len(end), 1))] + end
}
