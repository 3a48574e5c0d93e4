package mcp

import "github.com/tenon/tenon/internal/uritmpl"

// recase returns a URI in the case of the directly added resource or template that it is
// meant for. One in the same case wins among equals.
func (c *catalog) recase(uri string) string {
	if c.get(Item{KindResource, uri}) != nil {
		return uri
	}
	if e := c.fixedAt(uri); e != nil {
		return e.recase(uri)
	}
	v := c.view(KindResource)
	if !v.capitals && uritmpl.Fold(uri) == uri {
		return uri
	}
	return uritmpl.RecaseAmong(v.matchers, func(e *entry) *uritmpl.Template { return e.template }, uri)
}

// isSameResource reports whether two URIs that differ in case name one resource. e serves a, and
// may be nil. They do not if each is declared, or if they differ in a variable.
func (c *catalog) isSameResource(e *entry, a, b string) bool {
	if e != nil && e.fromSource {
		return uritmpl.Loose.Of(e.recase(a)) == uritmpl.Loose.Of(e.recase(b))
	}
	return e == nil || uritmpl.Loose.Of(c.recase(a)) == uritmpl.Loose.Of(c.recase(b))
}
