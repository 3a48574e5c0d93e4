package budget_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/internal/limit/share"
)

func annAs(tag int) share.Holder { return share.Holder{Subject: "ann", Tag: strconv.Itoa(tag)} }

func TestTagsDivideTheirHoldersShare(t *testing.T) {
	p := budget.NewPool(1000, 75)
	var byTag [100]int
	var inAll int
	for tag := range byTag {
		for p.TryTake(budget.Want{Holder: annAs(tag), Bytes: 10}) != nil {
			byTag[tag], inAll = byTag[tag]+10, inAll+10
		}
	}
	if byTag[0] != 560 || byTag[1] != 140 || inAll != 740 || p.TryTake(budget.Want{Holder: ann, Bytes: 10}) != nil {
		t.Errorf("the tags took %v, %d in all", byTag[:4], inAll)
	}
}

func TestTagsShareOneOverdraft(t *testing.T) {
	p, overdrew := budget.NewPool(1000, 75), 0
	holds := []*budget.Hold{p.Force(annAs(1), 10), p.Force(annAs(2), 10), p.Force(ann, 730)}
	for i, h := range holds[:2] {
		if h.Grow(t.Context(), budget.Want{Holder: annAs(i + 1), Bytes: 60}) == nil {
			overdrew++
		}
	}
	if overdrew != 1 {
		t.Errorf("%d holds overdrew", overdrew)
	}
}

func TestFewTagsPassAHolderThatIsOverTheLimit(t *testing.T) {
	p, passed := budget.NewPool(1000, 75), 0
	p.Force(annAs(0), 2000)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for tag := range 100 {
		if p.AwaitDrain(ctx, budget.Want{Holder: annAs(tag)}) == nil {
			p.Force(annAs(tag), 100)
			passed++
		}
	}
	if passed != 15 {
		t.Errorf("%d tags passed", passed)
	}
}
