package shape

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// An UnsupportedError says why a client cannot be asked a question.
type UnsupportedError struct {
	Reason string
	// Required holds the capabilities that the client would have to declare.
	Required *protocol.ClientCapabilities
}

// Error returns the reason.
func (e *UnsupportedError) Error() string { return e.Reason }

// Question fits a question to the revision. It returns an
// [*UnsupportedError] if the revision or the client's capabilities rule it out.
func Question(v protocol.Version, q protocol.InputRequest, client *protocol.ClientCapabilities) (protocol.InputRequest, error) {
	var err error
	switch q.Method {
	case protocol.MethodElicit:
		q.Params, err = elicitation(v, q.Params, client.Elicitation)
	case protocol.MethodCreateMessage:
		q.Params, err = sampling(v, q.Params, client.Sampling)
	case protocol.MethodListRoots:
		err = require(v, "roots", 0, client.Roots != nil, protocol.ClientCapabilities{Roots: protocol.Fields{}})
	default:
		err = fmt.Errorf("%.64q is not a question that a client answers", q.Method)
	}
	return q, err
}

func require(v protocol.Version, what string, feature protocol.Feature, declared bool, required protocol.ClientCapabilities) error {
	switch {
	case !v.Has(feature):
		return &UnsupportedError{fmt.Sprintf("protocol version %s has no %s", v, what), &required}
	case !declared:
		return &UnsupportedError{"the client did not declare support for " + what, &required}
	}
	return nil
}

func flag(key string) protocol.Fields { return protocol.Fields{key: []byte("{}")} }

func elicitation(v protocol.Version, params []byte, declared protocol.Fields) ([]byte, error) {
	var p protocol.ElicitParams
	if err := jsonx.Unmarshal(params, &p); err != nil {
		return nil, err
	}
	if p.Mode == "url" {
		err := require(v, "URL elicitation", protocol.URLElicitation, declared["url"] != nil, protocol.ClientCapabilities{Elicitation: flag("url")})
		if err != nil || !v.Has(protocol.Handshake) || p.ElicitationID != "" {
			return params, err
		}
		p.ElicitationID = rand.Text()
		return jsonx.Marshal(p)
	}
	if p.Mode != "" && p.Mode != "form" {
		return nil, fmt.Errorf(`the mode of an elicitation must be "form" or "url", not %.40q`, p.Mode)
	}
	required := protocol.ClientCapabilities{Elicitation: flag("form")}
	hasForms := declared != nil && (declared["form"] != nil || declared["url"] == nil)
	err := require(v, "form elicitation", protocol.FormElicitation, hasForms, required)
	if err != nil || v.Has(protocol.RichForms) {
		return params, err
	}
	p.Mode = ""
	p.RequestedSchema = jsonx.Rewrite(p.RequestedSchema, func(keyword string, value []byte) []byte {
		if keyword != "properties" {
			return value
		}
		return jsonx.Rewrite(value, func(_ string, field []byte) []byte {
			if string(jsonx.Member(field, "type")) == `"array"` {
				err = require(v, "multiple choice in forms", protocol.RichForms, true, required)
			}
			return untitledEnum(field)
		})
	})
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(p)
}

// untitledEnum rewrites the titled options of oneOf as enum and enumNames.
func untitledEnum(field []byte) []byte {
	var values, titles [][]byte
	o := jsonx.Begin(nil)
	for keyword, value := range jsonx.Members(field) {
		if string(keyword) != "oneOf" {
			o.Member(keyword, value)
			continue
		}
		for _, option := range jsonx.Elements(value) {
			constant, title := jsonx.Member(option, "const"), jsonx.Member(option, "title")
			if title == nil {
				title = constant
			}
			values, titles = append(values, constant), append(titles, title)
		}
		o.Encoded("enum", jsonx.Array(values))
		o.Encoded("enumNames", jsonx.Array(titles))
	}
	rewritten, _ := o.End() // Member and Encoded cannot fail.
	return rewritten
}

func sampling(v protocol.Version, params []byte, declared protocol.Fields) ([]byte, error) {
	var p protocol.CreateMessageParams
	if err := jsonx.Unmarshal(params, &p); err != nil {
		return nil, err
	}
	if err := checkConversation(p.Messages); err != nil {
		return nil, err
	}
	usesTools := len(p.Tools) > 0 || p.ToolChoice != nil
	var oneBlockEach []protocol.SamplingMessage
	for _, m := range p.Messages {
		for _, c := range m.Content {
			usesTools = usesTools || c.Type == protocol.TypeToolUse || c.Type == protocol.TypeToolResult
			if c.Type == protocol.TypeAudio && !v.Has(protocol.AudioContent) {
				c = protocol.Text(fmt.Sprintf("[%d bytes of %s audio, which this client cannot take]", len(c.Data), c.MIMEType))
			}
			oneBlockEach = append(oneBlockEach, protocol.SamplingMessage{Meta: m.Meta, Role: m.Role, Content: protocol.SamplingContent{c}})
		}
	}
	err := require(v, "sampling", 0, declared != nil, protocol.ClientCapabilities{Sampling: protocol.Fields{}})
	if usesTools {
		err = require(v, "tools in sampling", protocol.SamplingTools, declared["tools"] != nil, protocol.ClientCapabilities{Sampling: flag("tools")})
	}
	emptyTools := p.Tools != nil && !usesTools // A client without tools must refuse even [].
	if emptyTools {
		p.Tools = nil
	}
	switch {
	case err != nil:
		return nil, err
	case !v.Has(protocol.SamplingTools):
		p.Messages = oneBlockEach
	case declared["context"] == nil && p.IncludeContext != "" && p.IncludeContext != "none":
		p.IncludeContext = "" // Only a hint, which this client did not opt in to.
	case !emptyTools:
		return params, nil
	}
	return jsonx.Marshal(p)
}

// checkConversation fails unless each message has a role and content that sampling
// allows, and each tool use is answered by the next message, with results alone.
func checkConversation(messages []protocol.SamplingMessage) error {
	var unanswered []string
	for i, m := range messages {
		fail := func(format string, args ...any) error {
			return fmt.Errorf("sampling message %d: %s", i, fmt.Sprintf(format, args...))
		}
		if err := checkRole(m.Role); err != nil {
			return fail("%v", err)
		}
		var uses, results []string
		for _, c := range m.Content {
			switch c.Type {
			case protocol.TypeResource, protocol.TypeLink:
				return fail("sampling has no %s content", c.Type)
			case protocol.TypeToolUse:
				uses = append(uses, c.ToolUse.ID)
			case protocol.TypeToolResult:
				results = append(results, c.ToolResult.ToolUseID)
			}
		}
		slices.Sort(uses)
		slices.Sort(results)
		switch {
		case results != nil && (m.Role != protocol.RoleUser || len(results) != len(m.Content)):
			return fail("tool results need a user message with nothing else in it")
		case !slices.Equal(results, unanswered):
			return fail("its tool results must match the tool uses of the message before it")
		}
		unanswered = uses
	}
	if unanswered != nil {
		return errors.New("the tool uses of the last sampling message have no results")
	}
	return nil
}
