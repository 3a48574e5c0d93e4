package apps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
)

// A moduleChecker refuses the imports and workers of a page that would fail in a host.
type moduleChecker struct {
	files *inliner
	rules importMap
	// later holds the calls of import(), which may run after all import maps are read.
	later  []placedLoad
	remote []string // The URLs of the scripts that the page loads from other sites.
}

type placedLoad struct {
	load
	place string
}

// base returns what the page's specifiers are relative to. Its own files have only a path.
func (c *moduleChecker) base() *url.URL { return cmp.Or(c.files.base, &url.URL{Path: "/"}) }

func (c *moduleChecker) addMap(text string) error { return c.rules.add(text, c.base()) }

// addRemote notes a script element that stays as it is.
func (c *moduleChecker) addRemote(src string) { c.remote = append(c.remote, absolute(src, c.base())) }

// addScript checks a script that the page holds. place names it in an error of finish.
func (c *moduleChecker) addScript(text string, isModule bool, place string) error {
	for _, l := range loadsIn(text) {
		if l.kind == dynamicImport {
			c.later = append(c.later, placedLoad{l, place})
			continue
		}
		if err := c.check(l); err != nil {
			return err
		}
		if l.kind == staticImport && !isModule {
			return fmt.Errorf(`it imports %.200s, which only a script with type="module" can do`, l.written)
		}
	}
	return nil
}

// finish checks what depends on the whole page.
func (c *moduleChecker) finish() error {
	for _, l := range c.later {
		if err := c.check(l.load); err != nil {
			return fmt.Errorf("%s: %w", l.place, err)
		}
	}
	// The imports of another site's module cannot be read, but the rules of its scope are there for them.
	checked := map[string]bool{}
	for i := 0; i < len(c.remote); i++ { // The list grows.
		for _, scope := range keysCovering(c.rules, c.remote[i]) {
			if checked[scope] {
				continue
			}
			checked[scope] = true
			for _, key := range slices.Sorted(maps.Keys(c.rules[scope])) {
				if address := c.rules[scope][key]; address != "" {
					if err := c.checkAddress(address, false); err != nil {
						return fmt.Errorf("%s: the import map's scope %.200q maps %.200q to %.200q: %w", c.files.page, scope, key, address, err)
					}
				}
			}
		}
	}
	return nil
}

func (c *moduleChecker) check(l load) error {
	if l.kind == worker {
		if address := absolute(l.specifier, c.base()); hasScheme(address, "data") || hasScheme(address, "blob") {
			return inReference(address, c.checkAddress(address, false))
		}
		return fmt.Errorf("it starts a worker from %.200s, which a view has no address to do; make the worker from a Blob", l.written)
	}
	address, err := c.rules.resolve(l.specifier, c.base())
	if l.optional && (err != nil || hasScheme(address, "node")) { // Libraries try for Node's modules and for packages that they can do without.
		return nil
	}
	if err == nil {
		err = c.checkAddress(address, l.json)
	}
	if err != nil {
		return fmt.Errorf("it imports %.200s: %w", l.written, err)
	}
	return nil
}

// checkAddress judges a module's URL. A browser fetches JSON under connect-src.
func (c *moduleChecker) checkAddress(address string, json bool) error {
	if hasScheme(address, "data") && !json {
		c.files.usesDataURLs = true
		return nil
	}
	u, err := url.Parse(address)
	switch {
	case err != nil:
		return errors.Unwrap(err) // The caller names the address.
	case isLocal(u):
		return errors.New("imports cannot be inlined; give each file a script element, or bundle them into one")
	case json:
		return requireDeclared(u, "Connect", c.files.csp.Connect)
	}
	c.remote = append(c.remote, address)
	return requireDeclared(u, "Resources", c.files.csp.Resources)
}
