package main

import (
	"context"
	"regexp"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/transport"
)

// access returns the options that hold each key to its list.
func (c *config) access() (*gateway.Options, *transport.HTTPOptions, error) {
	web := &transport.HTTPOptions{AllowedHosts: c.hosts}
	if c.keys == nil {
		return nil, web, nil
	}
	callers, allowed := map[string]mcp.Caller{}, map[string]*regexp.Regexp{}
	for holder, k := range c.keys {
		callers[string(k.Key)], allowed[holder] = mcp.Caller{Subject: holder}, compile(k.Allow)
	}
	guard, err := auth.New(auth.Options{Keys: callers})
	if err != nil {
		return nil, nil, err
	}
	web.Auth = guard
	return &gateway.Options{Allow: func(ctx context.Context, server string, item mcp.Item) bool {
		if item.Kind == mcp.KindResource {
			item.Name = "" // A URI must not fit a pattern meant for tools; "server__*" allows them all.
		}
		return allowed[mcp.CallerFrom(ctx).Subject].MatchString(server + "__" + item.Name)
	}}, web, nil
}

// compile matches any of the patterns, in which "*" stands for any text.
func compile(patterns []string) *regexp.Regexp {
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	}
	return regexp.MustCompile(`^(?s:` + strings.Join(quoted, "|") + `)$`)
}

// couldMatch reports whether a pattern can fit a name of one server's.
func couldMatch(pattern, server string) bool {
	start, _, open := strings.Cut(pattern, "*")
	return strings.HasPrefix(start, server+"__") || open && strings.HasPrefix(server+"__", start)
}
