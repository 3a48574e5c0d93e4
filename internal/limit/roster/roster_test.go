package roster_test

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/tenon/tenon/internal/limit/roster"
)

func TestAgreesWithAMap(t *testing.T) {
	type member struct{ roster.Place }
	var members [8]member
	var list roster.List[*member]
	want, random := map[*member]bool{}, rand.New(rand.NewPCG(1, 2))
	for step := range 1000 {
		if m := &members[random.IntN(len(members))]; want[m] || random.IntN(3) == 0 {
			list.Remove(m)
			delete(want, m)
		} else {
			list.Add(m)
			want[m] = true
		}
		got := map[*member]bool{}
		for _, m := range list {
			got[m] = true
		}
		if len(list) != len(want) || !maps.Equal(got, want) {
			t.Fatalf("step %d: got %v, want %v", step, list, want)
		}
	}
}
