// Package session keeps the state of legacy clients: sealed session ids, the ids that
// were ended, each session's settings, and the connections that replicas hold.
package session

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/metakey"
	"github.com/tenon/tenon/protocol"
)

// maxCapabilityBytes keeps a session id within a header, which proxies limit to 4 or 8 KiB.
const maxCapabilityBytes = 768

// A Handshake is what initialize settled. Sealed, it is the session id.
type Handshake struct {
	ID           string                  `json:"id"`
	Revision     protocol.Version        `json:"revision"`
	Client       protocol.Implementation `json:"client"`
	Capabilities json.RawMessage         `json:"capabilities"`
	// Mark is for a session, whose streams come and go. A connection has none.
	Mark Mark `json:"mark,omitzero"`

	// Expires is set when a session id is opened.
	Expires time.Time `json:"-"`
}

// A Mark lets a later stream tell what has changed since the handshake.
type Mark struct {
	Replica uint32    `json:"replica"` // A random number of the process that made it.
	Stamp   int64     `json:"stamp"`   // In Unix nanoseconds, by that replica's clock.
	Lists   [3]uint32 `json:"lists"`   // The digests of its tools, resources and prompts.
}

// NewHandshake keeps a bounded part of the params of initialize.
func NewHandshake(id string, revision protocol.Version, clientInfo, capabilities []byte) *Handshake {
	member := func(name string) string {
		text, _ := jsonx.String(jsonx.Member(clientInfo, name))
		return clipQuoted(text)
	}
	return &Handshake{
		ID:           id,
		Revision:     revision,
		Client:       protocol.Implementation{Name: member("name"), Version: member("version"), Title: member("title")},
		Capabilities: boundCapabilities(capabilities),
	}
}

// clipQuoted cuts text to 128 characters, and further if its JSON is long.
func clipQuoted(text string) string {
	runes := []rune(fmt.Sprintf("%.128s", text))
	for len(jsonx.AppendString(nil, string(runes))) > 256 {
		runes = runes[:len(runes)-1]
	}
	return string(runes)
}

// boundCapabilities keeps all that decides which questions a client gets, then as many
// extensions as fit, and then as much of the rest.
func boundCapabilities(declared []byte) []byte {
	o, room := jsonx.Begin(nil), maxCapabilityBytes
	var extensions []byte
	if all := jsonx.Member(declared, "extensions"); jsonx.IsObject(all) {
		extensions = boundExtensions(all, room-len(`"extensions":{},`))
		room -= memberSize([]byte("extensions"), extensions)
	}
	for name, value := range jsonx.Members(declared) {
		switch size := memberSize(name, value); {
		case string(name) == "extensions":
			if extensions != nil {
				o.Member(name, extensions)
				extensions = nil // The name may be repeated.
			}
		case size <= room:
			room -= size
			o.Member(name, value)
		case jsonx.IsObject(jsonx.AsObject(value)) && slices.Contains([]string{"roots", "sampling", "elicitation"}, string(name)):
			flags := jsonx.Begin(nil)
			for _, flag := range []string{"context", "tools", "form", "url"} {
				if jsonx.Member(value, flag) != nil {
					flags.Encoded(flag, []byte("{}"))
				}
			}
			kept, _ := flags.End() // Encoded cannot fail.
			o.Member(name, kept)
		}
	}
	bounded, _ := o.End() // Member cannot fail.
	return bounded
}

func memberSize(name, value []byte) int { return len(jsonx.AppendString(nil, name)) + len(value) + 2 }

// boundExtensions keeps the official extensions first. One that does not fit is left out
// whole, since it could mean something else without its settings.
func boundExtensions(declared []byte, room int) []byte {
	if len(declared) <= room {
		return declared
	}
	o := jsonx.Begin(nil)
	for _, official := range []bool{true, false} {
		for name, settings := range jsonx.Members(declared) {
			if size := memberSize(name, settings); size <= room && official == metakey.IsReserved(string(name)) {
				room -= size
				o.Member(name, settings)
			}
		}
	}
	bounded, _ := o.End() // Member cannot fail.
	return bounded
}
