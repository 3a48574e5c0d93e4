package shape

import (
	"errors"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// CheckAnswer fails unless answer is a well-formed result of the question method.
func CheckAnswer(method string, answer []byte) error {
	if !jsonx.IsObject(answer) {
		return errors.New("an answer must be an object")
	}
	switch method {
	case protocol.MethodElicit:
		var r protocol.ElicitResult
		if jsonx.Unmarshal(answer, &r) != nil || !slices.Contains([]protocol.Action{protocol.ActionAccept, protocol.ActionDecline, protocol.ActionCancel}, r.Action) {
			return errors.New(`"action" must be "accept", "decline" or "cancel"`)
		}
		if !jsonx.IsAbsent(r.Content) && !jsonx.IsObject(r.Content) {
			return errors.New(`"content" must be an object`)
		}
	case protocol.MethodCreateMessage:
		var r protocol.CreateMessageResult
		if jsonx.Unmarshal(answer, &r) != nil || r.Role == "" || r.Content == nil {
			return errors.New(`a sampled message needs a "role" and valid "content"`)
		}
	case protocol.MethodListRoots:
		var r protocol.ListRootsResult
		if jsonx.Unmarshal(answer, &r) != nil || jsonx.Member(answer, "roots") == nil {
			return errors.New(`"roots" must be an array of roots`)
		}
	}
	return nil
}
