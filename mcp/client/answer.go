package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client/internal/pausable"
	"github.com/tenon/tenon/protocol"
)

// An answerer answers a server's questions with [Options.Answer].
type answerer struct {
	ask        func(context.Context, protocol.InputRequest) (any, error)
	declared   *protocol.ClientCapabilities
	undeclared bool // Questions that were not declared are asked too.
}

// answerAll answers one round's questions, in the order of their keys. declared is
// nil unless the call had capabilities of its own.
func (a *answerer) answerAll(ctx context.Context, questions map[string]protocol.InputRequest, declared *protocol.ClientCapabilities) (protocol.Fields, error) {
	defer pausable.Pause(ctx)() // A user's time says nothing about the server.
	answers := protocol.Fields{}
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		var err error
		if answers[key], err = a.answer(ctx, questions[key], declared); err != nil {
			return nil, fmt.Errorf("answering %.100q: %w", key, err)
		}
	}
	return answers, nil
}

func (a *answerer) answer(ctx context.Context, q protocol.InputRequest, declared *protocol.ClientCapabilities) (json.RawMessage, error) {
	known := q.Method == protocol.MethodElicit || q.Method == protocol.MethodCreateMessage || q.Method == protocol.MethodListRoots
	if !known || a.ask == nil {
		return nil, jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "this client does not answer %.100q", q.Method)
	}
	if !a.undeclared {
		if err := checkDeclared(q, cmp.Or(declared, a.declared)); err != nil {
			return nil, err
		}
	}
	value, err := a.ask(ctx, q)
	if err != nil {
		return nil, err
	}
	answer, err := encode(value)
	if err != nil || q.Method != protocol.MethodElicit {
		return answer, err
	}
	return withDefaults(jsonx.Member(q.Params, "requestedSchema"), answer)
}

// checkDeclared refuses a question of a kind, or in a mode, that was not declared.
func checkDeclared(q protocol.InputRequest, declared *protocol.ClientCapabilities) error {
	if q.Method == protocol.MethodElicit && declared.Elicitation == nil ||
		q.Method == protocol.MethodCreateMessage && declared.Sampling == nil ||
		q.Method == protocol.MethodListRoots && declared.Roots == nil {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "this client did not declare that it answers %s (Options.Capabilities)", q.Method)
	}
	_, err := shape.Question(protocol.Versions()[0], q, declared)
	if unsupported, ok := errors.AsType[*shape.UnsupportedError](err); ok {
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%s (Options.Capabilities)", unsupported.Reason)
	}
	return nil
}

// withDefaults fills in the fields that an accepted form leaves out.
func withDefaults(form, answer []byte) ([]byte, error) {
	var result protocol.ElicitResult
	content := protocol.Fields{}
	for name, field := range jsonx.Members(jsonx.Member(form, "properties")) {
		if value := jsonx.Member(field, "default"); value != nil {
			content[string(name)] = value
		}
	}
	if len(content) == 0 {
		return answer, nil
	}
	err := jsonx.Unmarshal(answer, &result)
	if err != nil || result.Action != protocol.ActionAccept {
		return answer, err
	}
	for name, value := range jsonx.Members(result.Content) {
		content[string(name)] = value
	}
	if result.Content, err = jsonx.Marshal(content); err != nil {
		return nil, err
	}
	return jsonx.Marshal(result)
}
