package openapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// choose returns the endpoints that opts serve.
func choose(all []*endpoint, opts *Options) ([]*endpoint, error) {
	included, excluded := map[*endpoint]bool{}, map[*endpoint]bool{}
	served := func(e *endpoint) bool { return opts.Write || reads(e.method) }
	for _, pattern := range opts.Include {
		matched, err := matching(all, pattern)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(matched, served) {
			return nil, fmt.Errorf("%q matches only operations that change things, and writing is not turned on", pattern)
		}
		for _, e := range matched {
			included[e] = true
		}
	}
	for _, pattern := range opts.Exclude {
		matched, err := matching(all, pattern)
		if err != nil {
			return nil, err
		}
		for _, e := range matched {
			excluded[e] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(e *endpoint) bool {
		return !served(e) || excluded[e] || len(opts.Include) > 0 && !included[e]
	}), nil
}

// matching returns the endpoints that match a pattern of Options.Include.
func matching(all []*endpoint, pattern string) ([]*endpoint, error) {
	method, rest, _ := strings.Cut(pattern, " ")
	isMethod := func(word string) bool {
		return slices.Contains(methods, word) || slices.ContainsFunc(all, func(e *endpoint) bool { return e.method == word })
	}
	if !isMethod(method) {
		method, rest = "", pattern
	} else if rest = strings.TrimSpace(rest); rest == "" {
		rest = "*"
	}
	rest, onlyID := strings.CutPrefix(rest, "id:")
	rest, onlyTag := strings.CutPrefix(rest, "tag:")
	glob, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(rest), `\*`, ".*") + "$")
	if err != nil {
		return nil, fmt.Errorf("pattern %q: %w", pattern, err)
	}
	var matched []*endpoint
	for _, e := range all {
		byID := !onlyTag && (glob.MatchString(e.name) || e.id != "" && glob.MatchString(e.id))
		byTag := !onlyID && slices.ContainsFunc(e.tags, glob.MatchString)
		byPath := !onlyID && !onlyTag && strings.Contains(rest, "/") && glob.MatchString(e.path)
		if (method == "" || method == e.method) && (byID || byTag || byPath) {
			matched = append(matched, e)
		}
	}
	if first, _, _ := strings.Cut(pattern, " "); matched == nil && method == "" && isMethod(strings.ToUpper(first)) {
		return nil, fmt.Errorf("%q matches no operation; write a method in capitals, as in %s", pattern, strings.ToUpper(first))
	}
	if matched == nil {
		return nil, fmt.Errorf("%q matches no operation's id, tag, path or method", pattern)
	}
	return matched, nil
}
