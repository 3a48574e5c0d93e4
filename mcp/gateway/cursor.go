package gateway

import (
	"context"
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

// A place is a page of one upstream's list. A caller's cursor is a count of that page's
// entries, a dot, and the place sealed: an upstream's cursor may name a hidden item.
type place struct {
	Upstream string `json:"upstream"`
	Rank     int    `json:"rank"` // Where to go on if the upstream has been removed.
	Cursor   string `json:"cursor,omitzero"`
	Pages    int    `json:"pages,omitzero"` // Before this one.
	Page     string `json:"held"`           // Its id.

	skip int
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
	plain, _ := jsonx.Marshal(at) // Strings and integers always encode.
	return "." + sealer.Seal(purposeCursor, cursorBinding(ctx), plain, time.Now().Add(cursorTTL))
}

func openCursor(ctx context.Context, sealer *seal.Sealer, cursor string) (at place, err error) {
	count, sealed, _ := strings.Cut(cursor, ".")
	plain, _, err := sealer.Open(purposeCursor, cursorBinding(ctx), sealed)
	if err == nil && jsonx.Unmarshal(plain, &at) == nil {
		if at.skip, err = strconv.Atoi(count); err == nil {
			return at, nil
		}
	}
	return at, mcp.ErrNotFound
}
