package client

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// answerAll answers one round's questions, in the order of their keys.
func (c *Client) answerAll(ctx context.Context, questions map[string]protocol.InputRequest) (protocol.Fields, error) {
	if len(questions) == 0 {
		return nil, nil
	}
	answers := protocol.Fields{}
	for _, key := range slices.Sorted(maps.Keys(questions)) {
		var err error
		if answers[key], err = c.answer(ctx, questions[key]); err != nil {
			return nil, fmt.Errorf("answering %.100q: %w", key, err)
		}
	}
	return answers, nil
}

func (c *Client) answer(ctx context.Context, q protocol.InputRequest) (json.RawMessage, error) {
	known := q.Method == protocol.MethodElicit || q.Method == protocol.MethodCreateMessage || q.Method == protocol.MethodListRoots
	if !known || c.opts.Answer == nil {
		return nil, jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "this client does not answer %.100q", q.Method)
	}
	value, err := c.opts.Answer(ctx, q)
	if err != nil {
		return nil, err
	}
	answer, err := encode(value)
	if err != nil || q.Method != protocol.MethodElicit {
		return answer, err
	}
	return withDefaults(jsonx.Member(q.Params, "requestedSchema"), answer)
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
