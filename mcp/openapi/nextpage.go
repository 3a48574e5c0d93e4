package openapi

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// argumentsFor returns the arguments to change so that the tool asks for exactly a link, or nil
// if there are none. The link has no credentials.
func (r *route) argumentsFor(link string, resp *response) value {
	target, err := resp.lastURL.Parse(link)
	if err != nil || !reads(r.method) || target.Host != resp.url.Host && !resp.inProcess {
		return nil
	}
	changes := slices.Concat(r.pathBindings(target.EscapedPath()), r.queryBindings(target.Query()))
	kept := slices.DeleteFunc(slices.Clone(resp.bindings), func(b binding) bool {
		return slices.ContainsFunc(changes, func(change binding) bool { return change.argument == b.argument })
	})
	if len(changes) == 0 || !r.leadsTo(target, slices.Concat(kept, changes), resp) {
		return nil
	}
	var members []member
	for _, b := range changes {
		members = append(members, member{b.name, b.value})
	}
	return objectOf(members)
}

// leadsTo reports whether bindings give a URL, apart from what the application adds to it.
func (r *route) leadsTo(target *url.URL, bindings []binding, resp *response) bool {
	written, err := r.url(bindings)
	if err != nil {
		return false
	}
	u, err := url.Parse(r.withoutCredentials(written, resp))
	if err != nil {
		return false
	}
	query, err := url.ParseQuery(target.RawQuery)
	return err == nil && slices.Equal(segmentsOf(u), segmentsOf(target)) && maps.EqualFunc(u.Query(), query, slices.Equal)
}

// segmentsOf tells an escaped slash from one between segments.
func segmentsOf(u *url.URL) []string {
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // EscapedPath is valid.
	}
	return segments
}

// pathBindings reads the values of the tool's path arguments from an escaped path.
func (r *route) pathBindings(path string) (bindings []binding) {
	literals := placeholder.Split(strings.TrimRight(r.base.EscapedPath(), "/")+r.path, -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	found := regexp.MustCompile("^" + strings.Join(literals, "(.+?)") + "$").FindStringSubmatch(path)
	if found == nil {
		return nil
	}
	for i, written := range placeholder.FindAllString(r.path, -1) {
		text, _ := url.PathUnescape(found[i+1])
		bindings = appendBinding(bindings, r.arguments.parameter(inPath, strings.Trim(written, "{}")), text)
	}
	return bindings
}

func (r *route) queryBindings(query url.Values) (bindings []binding) {
	for _, key := range slices.Sorted(maps.Keys(query)) {
		if len(query[key]) == 1 { // A list is a filter, which stays as the caller sent it.
			bindings = appendBinding(bindings, r.arguments.parameter(inQuery, key), query.Get(key))
		}
	}
	return bindings
}

// appendBinding adds nothing unless the caller can give a this text.
func appendBinding(bindings []binding, a *argument, text string) []binding {
	if a == nil || a.hidden || slices.ContainsFunc(bindings, func(b binding) bool { return b.argument == a }) {
		return bindings
	}
	if v := convert(appendString(nil, text), a.types); v != nil {
		return append(bindings, binding{a, v})
	}
	return bindings
}
