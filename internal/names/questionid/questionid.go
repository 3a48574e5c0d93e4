// Package questionid puts a question's key in the id of the request that asks it of a
// legacy client. That era has no keys, so only this lets a gateway keep them.
package questionid

import (
	"context"
	"crypto/rand"
	"regexp"

	"github.com/tenon/tenon/jsonrpc"
)

const keyPattern = `[\w.-]{1,64}`

var (
	plainKey = regexp.MustCompile(`^` + keyPattern + `$`)
	keyedID  = regexp.MustCompile(`^"[A-Z2-7]{26,}:(` + keyPattern + `)"$`)
)

// New returns an id that nobody can guess. A key that is long or unusual is left out.
func New(key string) jsonrpc.ID {
	if plainKey.MatchString(key) {
		return jsonrpc.StringID(rand.Text() + ":" + key)
	}
	return jsonrpc.StringID(rand.Text())
}

type idKey struct{}

// NewContext returns the context for answering the request with an id.
func NewContext(ctx context.Context, id jsonrpc.ID) context.Context {
	return context.WithValue(ctx, idKey{}, id)
}

// Key returns the key of the question that ctx is for, or "" if its id has none.
func Key(ctx context.Context) string {
	id, _ := ctx.Value(idKey{}).(jsonrpc.ID)
	if found := keyedID.FindStringSubmatch(id.String()); found != nil {
		return found[1]
	}
	return ""
}
