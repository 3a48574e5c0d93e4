package openapi

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/tenon/tenon/mcp"
)

const uncountedBody, smallBody = 16 << 10, 64 << 10

// readCounted reads up to limit bytes, as the caller gets room for them in the server's memory.
// Until then the API waits to send them.
//
// A large body of no declared length takes room for its likely size at once. Responses then
// finish in turn, where small steps would fill the memory with their starts.
func readCounted(ctx context.Context, resp *response, body io.Reader, limit, likely int) ([]byte, error) {
	length := resp.ContentLength
	var data []byte
	for len(data) < limit {
		if len(data) == cap(data) {
			size := int(min(max(length+1, nextSize(len(data))), int64(limit)))
			room := size
			if size > smallBody && int64(size) > length+1 {
				room = max(size, min(likely, limit))
			}
			if size > uncountedBody {
				if err := resp.reserve(ctx, 2*room); err != nil { // The bytes, and one copy at a time.
					return nil, err
				}
			}
			data = append(make([]byte, 0, size), data...)
		}
		n, err := body.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

func (resp *response) reserve(ctx context.Context, bytes int) error {
	defer resp.clock.pause()()
	if mcp.ReserveReply(ctx, bytes) != nil { // Its error has a code that would make a client repeat the call.
		return cmp.Or(ctx.Err(), errors.New("the server has no memory free for it (Limits.MaxHeldBytes)"))
	}
	return nil
}

// nextSize grows a buffer fourfold, and by half once it is large.
func nextSize(size int) int64 { return max(4<<10, min(4*int64(size), 4<<20), int64(size)/2*3) }
