package share_test

import (
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/limit/share"
)

func TestEachNewcomerFindsRoom(t *testing.T) {
	for _, tc := range []struct {
		name    string
		percent share.Percent
		holder  share.Holder
		want    []int
	}{
		{"callers", 75, share.Holder{Subject: "s"}, []int{768, 192, 48, 12}},
		{"anonymous clients", 75, share.Holder{}, []int{1024, 0, 0, 0}},
		{"no share", 100, share.Holder{Subject: "s"}, []int{1024, 0, 0, 0}},
	} {
		free, taken := 1024, make([]int, 4)
		for i := range taken {
			for free > 0 && !tc.percent.UsedUp(tc.holder, taken[i], free) {
				taken[i], free = taken[i]+1, free-1
			}
		}
		if !slices.Equal(taken, tc.want) {
			t.Errorf("%s took %v in turn, want %v", tc.name, taken, tc.want)
		}
	}
}
