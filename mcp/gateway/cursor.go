package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/state/seal"
	"github.com/tenon/tenon/mcp"
)

const (
	// purposeCursor names version 1 of the sealed place.
	purposeCursor = "gateway cursor 1"
	cursorTTL     = 24 * time.Hour
)

// A place is a page of one upstream's list. A caller's cursor is a gap in that page, a dot,
// and the place sealed: an upstream's cursor may name a hidden item.
type place struct {
	Upstream string    `json:"upstream"`
	Rank     int       `json:"rank"` // Where to go on if the upstream has been removed.
	Cursor   string    `json:"cursor,omitzero"`
	Pages    int       `json:"pages,omitzero"` // Before this one.
	Page     string    `json:"held"`           // Its id.
	Size     int       `json:"size,omitzero"`  // In entries.
	Began    time.Time `json:"began,omitzero"` // When the caller asked for its first page.

	gap gap
}

// A gap is a position between two entries. Their marks find it again if the page has changed.
type gap struct {
	count      int // Of the entries before it.
	last, next string
}

func (g gap) cursor(sealed string) string {
	return strconv.Itoa(g.count) + "-" + g.last + "-" + g.next + sealed
}

// mark stands for the key of an entry, which the caller may not be allowed to know.
func (at place) mark(key string) string {
	sum := sha256.Sum256([]byte(at.Page + key))
	return hex.EncodeToString(sum[:6])
}

// resume returns how many entries of a page come before the place's gap.
func resume[T any](at place, p *page[T], key func(*T) string) int {
	if at.gap.last == "" || p.id == at.Page {
		return at.gap.count
	}
	// If both entries are gone, a repeat is better than a loss.
	best, nearest := at.gap.count-max(0, at.Size-len(p.entries)), -1
	for i, entry := range p.entries {
		switch at.mark(key(entry)) {
		case at.gap.last:
			i++
		case at.gap.next:
		default:
			continue
		}
		// One of the two may have moved by itself.
		if distance := max(i-at.gap.count, at.gap.count-i); nearest < 0 || distance < nearest {
			best, nearest = i, distance
		}
	}
	return best
}

// cursorBinding ties a cursor to its list and its caller.
func cursorBinding(ctx context.Context) []byte {
	who := identityOf(ctx)
	binding := fmt.Appendf(nil, "%q %q %q", requestOf(ctx).Method, who.issuer, who.subject)
	if who.tenant != "" {
		binding = fmt.Appendf(binding, " %q", who.tenant)
	}
	return binding
}

func sealPlace(ctx context.Context, sealer *seal.Sealer, at place) string {
	plain, _ := jsonx.Marshal(at) // Each of its fields encodes.
	return "." + sealer.Seal(purposeCursor, cursorBinding(ctx), plain, time.Now().Add(cursorTTL))
}

func openCursor(ctx context.Context, sealer *seal.Sealer, cursor string) (at place, err error) {
	open, sealed, _ := strings.Cut(cursor, ".")
	plain, _, err := sealer.Open(purposeCursor, cursorBinding(ctx), sealed)
	if err == nil && jsonx.Unmarshal(plain, &at) == nil {
		count, marks, _ := strings.Cut(open, "-")
		at.gap.last, at.gap.next, _ = strings.Cut(marks, "-")
		if at.gap.count, err = strconv.Atoi(count); err == nil {
			return at, nil
		}
	}
	return at, mcp.ErrNotFound
}
