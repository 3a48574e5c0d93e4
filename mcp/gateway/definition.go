package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/toolname"
	"github.com/tenon/tenon/internal/schema"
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
	legacy                   bool
}

// define mends what would make a caller's client reject the whole list, and reports
// false for a tool that is past mending.
func define(c *conn, cl *client.Client, d *definition) bool {
	u := c.u
	d.legacy = cl.Server().Version.Has(protocol.Handshake)
	if !jsonx.IsAbsent(d.InputSchema) {
		input, err := schema.Repair(d.InputSchema, schema.RepairOptions{Object: true, Input: true})
		if err != nil {
			u.warnOnce("gateway: left out a tool for its input schema", d.Name, "error", err)
			return false
		}
		d.input = json.RawMessage(input)
	}
	if !jsonx.IsAbsent(d.OutputSchema) {
		if output, err := schema.Repair(d.OutputSchema, schema.RepairOptions{Object: d.legacy}); err != nil {
			u.warnOnce("gateway: left out a tool's output schema", d.Name, "error", err)
		} else {
			d.output = json.RawMessage(output)
		}
	}
	delete(d.Extra, "execution") // The client runs the tasks of 2025-11-25 itself, and callers get the result.
	d.scopedName, d.prefixedName = publicName("", d.Name), publicName(u.Name+separator, d.Name)
	if d.prefixedName != d.Name && d.Name != "" {
		u.warnOnce("gateway: renamed a tool, since clients would refuse its name", d.Name, "as", u.Name+separator+d.prefixedName)
	}
	d.app = readAppTool(d.Meta)
	u.links.addStanding(d.app.view)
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

// unalias returns the upstream's own name for a tool.
func (u *upstream) unalias(ctx context.Context, name string) string {
	if aliasEnd.MatchString(name) {
		var d *definition
		if c := u.existingConn(ctx); c != nil { // The list may have been read through nobody's connection.
			d = c.tools.index.Load().get(name)
		}
		if d == nil {
			d, _ = find(ctx, u, toolsOf, name) // A call meets the same failure.
		}
		if d != nil {
			return d.Name
		}
	}
	return name
}
