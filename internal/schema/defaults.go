package schema

import (
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// setDefault prepares a property's default, mended and with its own defaults.
func (p *property) setDefault(value []byte) error {
	n := p.node
	if n.format != nil && string(value) == `""` { // It is one way to make a string optional.
		n = new(*n)
		n.format = nil
	}
	checked, err := check(n, value, mode{Options: Options{Strict: true}, mend: true})
	if err == nil {
		member := slices.Concat([]byte(","), jsonx.AppendString(nil, p.name), []byte(":"), checked.Args)
		p.fallback = &fallback{value: checked.Args, first: Checked{Args: member[1:]}, later: Checked{Args: member}}
	}
	return err
}

// adoptDefault prepares the default that a property's schema gives. One that does not
// fit is only an annotation, and so is null beside "nullable".
func (p *property) adoptDefault() {
	for n := p.node; n != nil && p.fallback == nil; n = n.ref {
		if value := n.keyword("default"); value != nil && (value[0] != 'n' || n.keyword("nullable") == nil) {
			_ = p.setDefault(value)
		}
	}
}
