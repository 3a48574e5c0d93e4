package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A composer gives a client's requests their ids and their _meta. It is safe for
// concurrent use.
type composer struct {
	info, capabilities []byte // Encoded once.
	logLevel           protocol.LogLevel
	lastID             atomic.Int64
}

func newComposer(opts *Options) (*composer, error) {
	capabilities, err := jsonx.Marshal(opts.Capabilities)
	if err != nil {
		return nil, fmt.Errorf("encoding Options.Capabilities: %w", err)
	}
	info, _ := jsonx.Marshal(opts.Info) // It holds only strings.
	return &composer{info: info, capabilities: capabilities, logLevel: opts.LogLevel}, nil
}

func (c *composer) newID() jsonrpc.ID { return jsonrpc.IntID(c.lastID.Add(1)) }

// decorate adds _meta and a round's input to params.
func (c *composer) decorate(v protocol.Version, id jsonrpc.ID, params []byte, opts *CallOptions) ([]byte, error) {
	meta := protocol.Fields{}
	o := jsonx.Begin(make([]byte, 0, len(params)+256))
	for key, value := range jsonx.Members(params) {
		if string(key) != "_meta" {
			o.Member(key, value)
			continue
		}
		for key, value := range jsonx.Members(value) {
			meta[string(key)] = value
		}
	}
	if opts.Input.InputResponses != nil {
		o.Value("inputResponses", opts.Input.InputResponses)
	}
	if opts.Input.RequestState != "" || opts.EmptyState {
		o.String("requestState", opts.Input.RequestState)
	}

	maps.Copy(meta, opts.Meta)
	if opts.OnProgress != nil {
		meta[protocol.MetaProgressToken] = json.RawMessage(id.String())
	}
	if v.Has(protocol.Stateless) {
		meta[protocol.MetaProtocolVersion] = jsonx.AppendString(nil, v)
		meta[protocol.MetaClientInfo] = c.info
		meta[protocol.MetaClientCapabilities] = c.capabilities
		if opts.Capabilities != nil {
			var err error
			if meta[protocol.MetaClientCapabilities], err = jsonx.Marshal(opts.Capabilities); err != nil {
				return nil, fmt.Errorf("encoding CallOptions.Capabilities: %w", err)
			}
		}
		if level := cmp.Or(opts.LogLevel, c.logLevel); level != "" {
			meta[protocol.MetaLogLevel] = jsonx.AppendString(nil, level)
		}
	}
	if len(meta) > 0 {
		o.Key("_meta")
		inner := jsonx.Begin(o.Buf)
		inner.Fields(meta)
		buf, err := inner.End()
		o.Keep("_meta", buf, err)
	}
	return o.End()
}
