package config

import (
	"strings"
	"time"

	"github.com/tenon/tenon/mcp/client"
)

// readTimeouts reads an entry's timeout. defaults are those for all of OpenCode's servers.
func readTimeouts(r *expander, entry Value, defaults client.Rules) client.Rules {
	switch v := r.one(entry, "timeout"); {
	case v.kind() == '{':
		return withPhases(r, defaults, v)
	case v.isSet():
		return client.Rules{CallTimeout: readDuration(r, v, unitOf(r.reader, entry, v))}
	}
	return defaults
}

// withDefaultTimeouts adds the timeouts that one of OpenCode's files sets for all servers.
func withDefaultTimeouts(r *expander, rules client.Rules, file Value) client.Rules {
	for _, v := range []Value{file.Get("experimental", "mcp_timeout"), file.Get("mcp", "timeout")} {
		switch {
		case !v.isSet(), isEntry(v):
		case v.kind() == '{':
			rules = withPhases(r, rules, v)
		default:
			rules.CallTimeout = readDuration(r, v, time.Millisecond)
			rules.ListTimeout = rules.CallTimeout
		}
	}
	return rules
}

// withPhases adds the members of OpenCode's object.
func withPhases(r *expander, rules client.Rules, object Value) client.Rules {
	phases := map[string]*time.Duration{"startup": &rules.ConnectTimeout, "catalog": &rules.ListTimeout, "execution": &rules.CallTimeout}
	for _, v := range object.children() {
		if limit := phases[fold(v.key())]; limit == nil {
			r.warn(v, `ignored: the timeouts are "startup", "catalog" and "execution"`)
		} else if v.isSet() {
			*limit = readDuration(r, v, time.Millisecond)
		}
	}
	return rules
}

// unitOf tells a number that Cline and Zed count in seconds from one of the others, in milliseconds.
func unitOf(r *reader, entry, v Value) time.Duration {
	const leastMilliseconds, mostSeconds = 1000, 3600
	if v.kind() != '0' {
		return time.Millisecond
	}
	cline := len(entry.all("autoApprove", "alwaysAllow", "transportType")) > 0 || hasAddress(entry.Get("transport")) ||
		strings.HasSuffix(v.doc.path, "mcp_settings.json")
	switch n := read[float64](r, v); {
	case n < leastMilliseconds, entry.place.Parent() == "/context_servers", n <= mostSeconds && cline:
		return time.Second
	case n <= mostSeconds:
		r.warn(v, `taken as milliseconds; write "%vms" or "%[1]vs" to be sure`, n)
	}
	return time.Millisecond
}

// readDuration reads a number of units, or a text such as "30s".
func readDuration(r *expander, v Value, unit time.Duration) (d time.Duration) {
	const longest = 100 * 365 * 24 * time.Hour
	if v.kind() == '0' {
		d = time.Duration(max(-1, min(read[float64](r.reader, v)*float64(unit), float64(longest))))
	} else {
		var err error
		if d, err = time.ParseDuration(r.expand(v)); err != nil {
			r.fail(v, `want a number, or a duration such as "30s"`)
		}
	}
	if d < 0 {
		r.fail(v, "a timeout cannot be negative")
	}
	return d
}
