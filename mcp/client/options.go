package client

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/tenon/tenon/protocol"
)

// Options configure a [Client]. The zero value is safe. For the limits but
// MaxRounds, zero takes the default and a negative value lifts the limit.
type Options struct {
	// Info names the client to the server. The default name is "tenon".
	Info protocol.Implementation
	// Version pins the revision: a server that does not speak it is an error. By
	// default the client takes the newest that both sides know.
	Version protocol.Version
	// Capabilities are declared as given. Declare the questions that Answer takes,
	// since any other is refused, and [protocol.ExtensionTasks] to get tasks.
	Capabilities protocol.ClientCapabilities
	// Check, if set, can refuse the server each time the client connects or reconnects.
	// Its error fails Connect, or the request that was about to be sent. It must not use
	// the Client.
	Check func(Server) error

	// Answer answers a server's question, in either era, with a
	// [protocol.ElicitResult], [protocol.CreateMessageResult] or
	// [protocol.ListRootsResult], or their JSON. Fields left out of an accepted
	// form take the form's defaults. Answer is called concurrently, and may use
	// the Client. Its error fails a modern call, and goes to a legacy server. ctx
	// is the call's in the modern era, and otherwise as for OnLog.
	Answer func(ctx context.Context, question protocol.InputRequest) (any, error)
	// AnswerUndeclared passes Answer the questions that Capabilities rule out too.
	AnswerUndeclared bool
	// MaxRounds is how many times a call may be sent again with answers, or a
	// task given answers. The default is 16 with Answer, and none without. A legacy
	// server asks within the one request, so its questions are not counted. A round
	// with a state and no question needs no Answer, and follows a pause of 50 to 500 ms.
	//
	// A negative value is for a proxy: no call is ever sent again, not even one that
	// was refused for its headers, and an interim result is returned as it is.
	MaxRounds int

	// LogLevel asks the server for log messages of that level and above.
	LogLevel protocol.LogLevel
	// OnLog receives them. ctx is the call's if the transport tells which call a
	// message belongs to, as Streamable HTTP does. OnLog holds up the messages
	// that follow, so it must be quick and must not use the Client.
	OnLog func(ctx context.Context, message *protocol.LogParams)

	// MaxMessageBytes limits one message from the server, over any transport. The
	// default is 64 MiB: above a server's limit on requests, since a result that is
	// refused has already had its effect.
	MaxMessageBytes int
	// MaxPages limits the pages of one list. The default is 1,000.
	MaxPages int
	// ProbeTimeout is how long a server may leave server/discover unanswered
	// before the client also tries the legacy handshake. The default is 5 s.
	ProbeTimeout time.Duration
	// ConnectTimeout limits connecting, probe included. The default is the endpoint's, or 60 s.
	ConnectTimeout time.Duration
	// Logger gets warnings about what a server sends. The default is [slog.Default].
	Logger *slog.Logger
}

// CallOptions adjust one call. Meta, Capabilities and LogLevel also go with the requests
// that it leads to, such as a task's polls.
type CallOptions struct {
	// OnProgress asks for progress, and receives it before the call returns. It
	// holds up the messages that follow, so it must be quick and must not use the
	// Client.
	OnProgress func(*protocol.ProgressParams)
	// Meta is added to the request's _meta. The client's own keys win.
	Meta protocol.Fields
	// Input holds the answers and state that follow an [InputRequiredError].
	Input protocol.Input
	// EmptyState sends the requestState even if it is empty. Copy it from the error.
	EmptyState bool
	// Capabilities and LogLevel replace the client's. Only a modern server can be
	// told so for one call.
	Capabilities *protocol.ClientCapabilities
	LogLevel     protocol.LogLevel

	forTask bool // The client itself seeks or calls a task's wait tool or cancel tool.
}

// followUp returns the options of the requests that a call makes besides its own. o may be nil.
func (o *CallOptions) followUp() *CallOptions {
	if o == nil {
		return &CallOptions{}
	}
	return &CallOptions{Meta: o.Meta, Capabilities: o.Capabilities, LogLevel: o.LogLevel}
}

// aboutTask is followUp for the requests that seek or call a task's tools.
func (o *CallOptions) aboutTask() *CallOptions {
	own := o.followUp()
	own.forTask = true
	return own
}

func (o Options) withDefaults(rules Rules) Options {
	o.Info.Name = cmp.Or(o.Info.Name, "tenon")
	o.Info.Version = cmp.Or(o.Info.Version, "0")
	if o.Answer != nil {
		o.MaxRounds = cmp.Or(o.MaxRounds, 16) // As many as a Tenon server asks.
	}
	o.MaxMessageBytes = cmp.Or(o.MaxMessageBytes, 64<<20)
	o.MaxPages = cmp.Or(o.MaxPages, 1000)
	o.ProbeTimeout = cmp.Or(o.ProbeTimeout, 5*time.Second)
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, rules.ConnectTimeout, time.Minute)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o
}
