package gateway

import (
	"context"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/protocol"
)

// maxLinks is how many of an upstream's newest links are sure to be remembered.
const maxLinks = 4096

// maxEagerURIBytes bounds a URI that the server has not held to its own limit.
const maxEagerURIBytes = 2 << 10

// links remembers the URIs that an upstream has named, since it need not list them. A link
// in a result counts only for the identity that got it. One that ends in a slash also
// covers what is below it.
type links struct {
	heads uritmpl.Heads // Of the links, to find one in another case.

	mu           sync.Mutex
	newer, older map[link]time.Time
}

type link struct {
	identity
	uri string
}

// add notes a URI in a result. The zero identity notes it for all callers.
func (l *links) add(to identity, uri string) { l.put(to, uri, time.Now()) }

// addStanding notes a URI in a list. All of these are equally old, so that the first
// upstream to have one wins, as it does for a listed resource.
func (l *links) addStanding(uri string) { l.put(identity{}, uri, time.Unix(0, 0)) }

func (l *links) put(to identity, uri string, when time.Time) {
	if uri == "" || len(uri) > maxEagerURIBytes {
		return
	}
	l.heads.Add(uritmpl.HeadOf(uri))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.newer == nil || len(l.newer) == maxLinks {
		l.newer, l.older = map[link]time.Time{}, l.newer
	}
	l.newer[link{to, uritmpl.Loose.Of(uri).String()}] = when
}

// when returns when a URI was last named, or the zero time.
func (l *links) when(to identity, uri string) time.Time {
	uri = uritmpl.Loose.Of(uri).String()
	l.mu.Lock()
	defer l.mu.Unlock()
	for at := uri + "/"; len(l.newer) > 0 && at != "" && !strings.HasSuffix(at, "//"); {
		for _, key := range []link{{to, uri}, {identity{}, uri}, {to, at}, {identity{}, at}} {
			for _, named := range []map[link]time.Time{l.newer, l.older} {
				if when, ok := named[key]; ok {
					return when
				}
			}
		}
		at = at[:strings.LastIndex(at[:min(len(at)-1, maxEagerURIBytes)], "/")+1]
	}
	return time.Time{}
}

// addContent remembers the resources that a result links to or embeds.
func (l *links) addContent(ctx context.Context, content ...protocol.Content) {
	for _, block := range content {
		if block.Link != nil {
			l.add(identityOf(ctx), block.Link.URI)
		} else if block.Resource != nil {
			l.add(identityOf(ctx), block.Resource.URI)
		}
	}
}

// addSkill routes a skill's folder to the upstream, which need not list its files. An
// earlier upstream that has the same skill keeps it.
func (l *links) addSkill(uri string) {
	if folder, file := path.Split(uri); file == "SKILL.md" && !strings.HasSuffix(folder, "//") {
		l.addStanding(folder)
	}
}

func schemeOf(uri string) string {
	if scheme, _, ok := strings.Cut(uri, ":"); ok {
		return strings.ToLower(scheme)
	}
	return ""
}
