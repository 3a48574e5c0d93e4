package gateway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/limit/share"
	"github.com/tenon/tenon/internal/uritmpl"
)

// maxFollowed bounds the resources that are followed through one connection. A legacy
// caller may leave without a word, so one that no open stream is known to follow makes room.
const maxFollowed = 1000

var errFollowsTooMany = fmt.Errorf("the gateway already follows %d of its resources; try again later", maxFollowed)

var errFollowsShare = fmt.Errorf("the caller has its whole share (Limits.CallerShare) of the %d resources that the gateway follows there", maxFollowed)

// A sharer has a share of a connection's subscription. The zero sharer may take all.
type sharer struct {
	holder share.Holder
	share  share.Percent
}

// following is the one subscription that all callers of a connection share.
type following struct {
	mu      sync.Mutex
	list    []*followed // Most recently used last.
	wanted  int         // How many URIs were ever added,
	covered int         // and how many of those the upstream has been asked for.

	renewing sync.Mutex
	end      context.CancelFunc
}

// A followed is one resource of a subscription.
type followed struct {
	uri     string
	holder  share.Holder // In whose share it counts.
	updates int
	told    map[follower]int // The updates that each has had.
}

// A follower is a stream, and one spelling in which it follows a resource.
type follower struct {
	done     <-chan struct{}
	spelling string
}

func (r *followed) hasNoStream() bool {
	maps.DeleteFunc(r.told, func(f follower, _ int) bool { return isClosed(f.done) })
	return len(r.told) == 0
}

func (f *following) index(uri string) int {
	return slices.IndexFunc(f.list, func(r *followed) bool { return r.uri == uri })
}

// add marks a URI as the most recently used, and returns the one that made room, if any.
// resumed says that it was followed before, so an update may have been missed.
func (f *following) add(uri string, resumed bool, by sharer) (dropped []string, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := f.index(uri); i >= 0 {
		r := f.list[i]
		if r.hasNoStream() {
			r.holder = by.holder
		}
		f.list = append(slices.Delete(f.list, i, i+1), r)
		return nil, nil
	}
	if hasShare := f.hasShare(by); hasShare || len(f.list) == maxFollowed {
		i := slices.IndexFunc(f.list, func(r *followed) bool { return (!hasShare || r.holder == by.holder) && r.hasNoStream() })
		switch {
		case i < 0 && hasShare:
			return nil, errFollowsShare
		case i < 0:
			return nil, errFollowsTooMany
		}
		dropped = []string{f.list[i].uri}
		f.list = slices.Delete(f.list, i, i+1)
	}
	r := &followed{uri: uri, holder: by.holder, told: map[follower]int{}}
	if resumed {
		r.updates = 1
	}
	f.list, f.wanted = append(f.list, r), f.wanted+1
	return dropped, nil
}

// hasShare reports whether a sharer has its whole share. Others' URIs that would make room count as free.
func (f *following) hasShare(by sharer) bool {
	own, free := 0, maxFollowed
	for _, r := range f.list {
		if r.holder == by.holder {
			own, free = own+1, free-1
		} else if !r.hasNoStream() {
			free--
		}
	}
	return own > 0 && by.share.UsedUp(by.holder, own, free)
}

// resume takes over the URIs of an earlier connection.
func (f *following) resume(uris []string) {
	for _, uri := range uris {
		_, _ = f.add(uri, true, sharer{}) // They fitted there.
	}
}

// tell notes that a stream follows a URI, and reports whether there is an update that it
// has not had.
func (f *following) tell(stream follower, uri string) (news, followed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := f.index(uri)
	if i < 0 || stream.done == nil {
		return true, i >= 0
	}
	r := f.list[i]
	told, known := r.told[stream]
	if !known {
		r.hasNoStream() // This forgets those that have closed.
	}
	r.told[stream] = r.updates
	return told < r.updates, true
}

// update counts an update of each resource that affected is true for, and returns their URIs.
func (f *following) update(affected func(uri string) bool) (uris []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.list {
		if affected(r.uri) {
			r.updates++
			uris = append(uris, r.uri)
		}
	}
	return uris
}

// affectedBy matches a URI in any spelling, and those that it is a part of.
func affectedBy(uri string) func(string) bool {
	plain := uritmpl.Loose.Of(uri).String()
	return func(followed string) bool {
		return uritmpl.Within(uri, followed) || uritmpl.Loose.Of(followed).String() == plain
	}
}

func (f *following) all() []string {
	uris, _ := f.snapshot()
	return uris
}

func (f *following) snapshot() (uris []string, wanted int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.list {
		uris = append(uris, r.uri)
	}
	return uris, f.wanted
}

func (f *following) count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.list)
}

func (f *following) isBehind() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.covered < f.wanted
}
