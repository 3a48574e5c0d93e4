package budget_test

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/internal/limit/share"
)

func TestRoomsThatAllGrowFinishWithinTheLimitAndItsOverdrafts(t *testing.T) {
	const limit, largest = 1000, 400
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			p := budget.NewPool(limit, 75)
			var inUse atomic.Int64
			var all sync.WaitGroup
			for i := range 200 {
				random := rand.New(rand.NewPCG(seed, uint64(i)))
				all.Go(func() {
					var room budget.Room
					want := budget.Want{Holder: share.Holder{Subject: strconv.Itoa(i % (1 + int(seed)))}, Patience: time.Hour}
					for next := 1 + random.IntN(30); next <= largest; next += 1 + random.IntN(200) {
						had := want.Bytes
						want.Bytes = next
						if err := room.Reserve(t.Context(), want, func() (*budget.Hold, error) { return p.Take(t.Context(), want) }); err != nil {
							t.Errorf("seed %d: %v", seed, err)
						}
						if now := inUse.Add(int64(next - had)); now > limit+limit/4+largest {
							t.Errorf("seed %d: %d bytes are in use", seed, now)
						}
						time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
					}
					inUse.Add(-int64(want.Bytes))
					room.Close().Release()
				})
			}
			all.Wait()
			if p.TryTake(budget.Want{Holder: ann, Bytes: 750}) == nil || p.TryTake(budget.Want{Holder: bob, Bytes: 125}) == nil {
				t.Errorf("seed %d: not all was given back", seed)
			}
		})
	}
}

func TestAHoldThatIsReleasedWhileItWaitsTakesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := budget.NewPool(1000, 75)
		small, large := budget.Want{Holder: ann, Bytes: 10}, budget.Want{Holder: ann, Bytes: 750, Patience: time.Hour}
		first, second := p.TryTake(small), p.TryTake(small)
		if err := first.Grow(t.Context(), large); err != nil {
			t.Fatal(err)
		}
		grown := make(chan error)
		go func() { grown <- second.Grow(t.Context(), large) }()
		synctest.Wait()
		second.Release()
		first.Release()
		if err := <-grown; err != nil || p.TryTake(large) == nil {
			t.Errorf("the pool is not empty; Grow returned %v", err)
		}
	})
}

func TestARoomNeverWaitsForItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := budget.NewPool(1000, 75)
		want := budget.Want{Holder: ann, Bytes: 700, Patience: time.Hour}
		other := p.TryTake(want)
		var room budget.Room
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				if err := room.Reserve(t.Context(), want, func() (*budget.Hold, error) { return p.Take(t.Context(), want) }); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		other.Release()
		both.Wait()
	})
}
