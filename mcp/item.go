package mcp

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/state/notify"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A Kind is one of the three things that a server offers.
type Kind string

// The kinds.
const (
	KindTool     Kind = "tool"
	KindResource Kind = "resource"
	KindPrompt   Kind = "prompt"
)

// An Item names a tool, a prompt or a resource. A resource's Name is its URI or
// its URI template.
type Item struct {
	Kind Kind
	Name string
}

// kindMethod names a custom method in messages. No catalog holds one.
const kindMethod Kind = "method"

// clip bounds text from a client that is kept or logged.
func clip(text string) string { return fmt.Sprintf("%.128s", text) }

// unique drops repeats, and keeps the order.
func unique(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		defer func() { seen[name] = true }()
		return seen[name]
	})
}

// sameBytes reports whether two slices are one, without reading them.
func sameBytes(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func listTopic(kind Kind) notify.Topic {
	switch kind {
	case KindTool:
		return notify.Topic{Method: protocol.NotifyToolsChanged}
	case KindResource:
		return notify.Topic{Method: protocol.NotifyResourcesChanged}
	case KindPrompt:
		return notify.Topic{Method: protocol.NotifyPromptsChanged}
	}
	return notify.Topic{}
}

func taskTopic(id string) notify.Topic { return notify.Topic{Method: protocol.NotifyTask, Key: id} }

func resourceTopic(uri string) notify.Topic {
	return notify.Topic{Method: protocol.NotifyResourceUpdated, Key: uri}
}

func replayTopic(stream string) notify.Topic { return notify.Topic{Method: "replay", Key: stream} }

// settingsTopic comes with a refresh or a retry, and makes a stream read its
// session's settings again.
var settingsTopic = notify.Topic{Method: "settings"}

// changeMessage returns the notification that tells of a list or a resource, for a listen
// request if its id is not zero. One change makes one for each stream.
func changeMessage(t notify.Topic, listen jsonrpc.ID) []byte {
	o := jsonx.Begin(make([]byte, 0, 192+len(t.Key)))
	o.String("jsonrpc", "2.0")
	o.String("method", t.Method)
	o.Key("params")
	params := jsonx.Begin(o.Buf)
	if !listen.IsZero() {
		params.Key("_meta")
		params.Buf = append(append(append(params.Buf, `{"`+protocol.MetaSubscriptionID+`":`...), listen.String()...), '}')
	}
	params.Optional("uri", t.Key)
	o.Buf, _ = params.End()
	message, _ := o.End() // None of these can fail.
	return message
}

func must(err error) {
	if err != nil {
		panic("mcp: " + err.Error())
	}
}
