package dialogue_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/state/dialogue"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

type anyClient struct{}

func (anyClient) ShapeQuestion(q protocol.InputRequest) (protocol.InputRequest, error) { return q, nil }

func ask(d *dialogue.Dialogue, message string) (answer string, err error) {
	q := protocol.InputRequest{Method: protocol.MethodElicit, Params: []byte(`{"message":"` + message + `"}`)}
	err = d.Ask("q", q, func(raw []byte) error {
		answer = string(raw)
		return nil
	})
	return answer, err
}

func resumed(m dialogue.Memo) *dialogue.Dialogue {
	d := new(dialogue.Dialogue)
	d.Start(anyClient{}, m, nil)
	return d
}

func TestAnAnswerHoldsOnlyForTheQuestionThatWasAsked(t *testing.T) {
	const yes = `{"action":"accept"}`
	d := resumed(dialogue.Memo{})
	if _, err := ask(d, "Delete a?"); !errors.Is(err, dialogue.ErrPending) {
		t.Fatalf("a new question gave %v", err)
	}
	if round, err := d.NextRound(nil, 1); len(round) != 1 {
		t.Fatalf("the round is %v, %v", round, err)
	}
	m := d.Snapshot()
	if err := m.Receive(protocol.Fields{"q": []byte(yes)}); err != nil {
		t.Fatal(err)
	}
	if answer, err := ask(resumed(m), "Delete a?"); answer != yes {
		t.Errorf("the same question gave %q, %v", answer, err)
	}
	d = resumed(m)
	if answer, err := ask(d, "Delete b?"); !errors.Is(err, dialogue.ErrPending) {
		t.Errorf("another question gave %q, %v", answer, err)
	}
	if _, err := d.NextRound(nil, 1); err == nil {
		t.Error("a second round passed a limit of one")
	}
}

func TestAResponseIsTakenOnceAndOnlyFromItsOwner(t *testing.T) {
	var inbox dialogue.Inbox
	responses := make(chan *jsonrpc.Message, 1)
	response := &jsonrpc.Message{ID: inbox.Expect("asked", "q", responses)}
	got := []bool{inbox.Deliver("other", response), inbox.Deliver("asked", response), inbox.Deliver("asked", response)}
	if !slices.Equal(got, []bool{false, true, false}) || <-responses != response {
		t.Errorf("deliveries: %v", got)
	}
}
