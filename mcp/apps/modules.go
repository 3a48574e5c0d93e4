package apps

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
)

// A moduleChecker refuses the imports and workers of a page that would fail in a host.
// It only warns of those that the page may do without.
type moduleChecker struct {
	files *inliner
	rules importMap
	// later holds the calls of import(), which may run after all import maps are read.
	later    []placedLoad
	warnings []string
}

type placedLoad struct {
	load
	place string
}

// base returns what the page's specifiers are relative to. Its own files have only a path.
func (c *moduleChecker) base() *url.URL { return cmp.Or(c.files.base, &url.URL{Path: "/"}) }

func (c *moduleChecker) addMap(text string) error { return c.rules.add(text, c.base()) }

// warn notes a load that would fail. err may be nil.
func (c *moduleChecker) warn(place string, err error) {
	if err != nil {
		c.warnings = append(c.warnings, place+": "+err.Error())
	}
}

// addScript checks a script that the page holds. place names it in a warning, or in an error of finish.
func (c *moduleChecker) addScript(text string, isModule bool, place string) error {
	for _, l := range loadsIn(text) {
		if l.kind == dynamicImport {
			c.later = append(c.later, placedLoad{l, place})
			continue
		}
		if err := c.judge(l, place); err != nil {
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
		if err := c.judge(l.load, l.place); err != nil {
			return fmt.Errorf("%s: %w", l.place, err)
		}
	}
	// Every rule counts, since computed imports and those of another site's modules cannot be read.
	for _, scope := range slices.Sorted(maps.Keys(c.rules)) {
		for _, key := range slices.Sorted(maps.Keys(c.rules[scope])) {
			address := c.rules[scope][key]
			if address == "" {
				continue
			}
			mayBeJSON := !scriptFile.MatchString(address)
			if err := c.checkAddress(address, false); err != nil && (!mayBeJSON || c.checkAddress(address, true) != nil) {
				return fmt.Errorf("%s: the import map maps %.200q to %.200q: %w", c.files.page, key, address, err)
			}
		}
	}
	return nil
}

var scriptFile = regexp.MustCompile(`\.m?js([?#]|$)`)

// judge returns the error of a load that the page needs, and warns of any other.
func (c *moduleChecker) judge(l load, place string) error {
	address, err := c.check(l)
	// Libraries look for workers, locales and packages that they can do without. A module
	// that a script names in full, on the web or among the view's files, is meant to load.
	meant := l.kind == dynamicImport && !l.computed && webOrFile.MatchString(address)
	if l.caught || l.optional && !meant {
		c.warn(place, err)
		return nil
	}
	return err
}

var webOrFile = regexp.MustCompile(`^(https?:|/)`)

// check also returns the load's URL, or "" if it has none.
func (c *moduleChecker) check(l load) (address string, err error) {
	if l.kind == worker {
		if address = absolute(l.specifier, c.base()); hasScheme(address, "data") || hasScheme(address, "blob") {
			return address, inReference(address, c.checkAddress(address, false))
		}
		return address, fmt.Errorf("it starts a worker from %.200s, which a view has no address to do; make the worker from a Blob", l.written)
	}
	address, err = c.rules.resolve(l.specifier, c.base())
	if err == nil {
		err = c.checkAddress(address, l.json)
	} else if l.computed { // The rest may make a name that the map has.
		return "", nil
	}
	if err != nil {
		err = fmt.Errorf("it imports %.200s: %w", l.written, err)
	}
	return address, err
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
	return requireDeclared(u, "Resources", c.files.csp.Resources)
}
