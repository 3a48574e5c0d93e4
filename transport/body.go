package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
)

// A reserver is a Handler that limits the memory of its clients.
type reserver interface {
	Reserve(ctx context.Context, bytes int) (release func(), err error)
}

// readBody sets the exchange's Body, or refuses the request and returns false.
func (h *httpHandler) readBody(ctx context.Context, res *response) bool {
	body, err := h.receive(ctx, res)
	if err == nil {
		res.ex.Body = bytes.TrimPrefix(body, []byte("\ufeff"))
		return true
	}
	w, r := res.w, res.r
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, r, http.StatusRequestEntityTooLarge, "message too large: the limit is "+strconv.Itoa(h.opts.MaxMessageBytes)+" bytes (MaxMessageBytes)")
	} else if busy := rpcerr.Coded(err); busy != nil {
		w.Header().Set("Retry-After", "1")
		refuseWith(w, r, http.StatusServiceUnavailable, busy)
	} else {
		refuse(w, r, http.StatusBadRequest, "reading the body: "+err.Error())
	}
	return false
}

// receive reads a body. It sets memory aside for a large one only when the start has
// come, so that a Content-Length alone costs nothing.
func (h *httpHandler) receive(ctx context.Context, res *response) ([]byte, error) {
	limit, length, in := int64(h.opts.MaxMessageBytes), res.r.ContentLength, res.r.Body
	switch {
	case limit > 0 && length > limit:
		return nil, &http.MaxBytesError{Limit: limit}
	case length > 0 && length <= budget.Free:
		body := make([]byte, length)
		_, err := io.ReadFull(in, body)
		return body, err
	case limit > 0:
		in = http.MaxBytesReader(res.w, in, limit)
	}
	start, err := io.ReadAll(io.LimitReader(in, budget.Free))
	if err != nil || len(start) < budget.Free {
		return start, err
	}
	ended := false
	if length <= 0 {
		var counted int64
		start, counted, err = h.readUnreserved(start, in)
		defer h.unreserved.Add(-counted)
		switch ended = errors.Is(err, io.EOF); {
		case ended:
			length = int64(len(start))
		case err != nil:
			return nil, err
		default:
			length = max(limit, jsonrpc.DefaultMaxMessageBytes)
		}
	}
	if h.reserver != nil {
		if res.unreserve, err = h.reserver.Reserve(ctx, int(length)); err != nil {
			return nil, rpcerr.Unavailable(rpcerr.From(err).Message)
		}
	}
	if ended {
		return start, nil
	}
	if res.r.ContentLength <= 0 || length > jsonrpc.DefaultMaxMessageBytes {
		return io.ReadAll(io.MultiReader(bytes.NewReader(start), in))
	}
	body := slices.Grow(start, int(length)-len(start))[:length]
	_, err = io.ReadFull(in, body[len(start):])
	return body, err
}

// maxUnreserved bounds the buffers of readUnreserved, for all requests together.
const maxUnreserved = 32 << 20

// readUnreserved appends to a body of unknown length, until io.EOF or until maxUnreserved
// is used up. To reserve the largest size for each such body would let only a few arrive at
// once. It returns what it has added to h.unreserved.
func (h *httpHandler) readUnreserved(body []byte, in io.Reader) (_ []byte, counted int64, err error) {
	for err == nil {
		if len(body) == cap(body) {
			size := int64(len(body) + len(body)/2)
			if h.unreserved.Add(size-counted) > maxUnreserved {
				h.unreserved.Add(counted - size)
				break
			}
			body, counted = append(make([]byte, 0, size), body...), size
		}
		var n int
		n, err = in.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	return body, counted, err
}

// releaseBody ends the reservation, once the Handler counts the body itself.
func (res *response) releaseBody() {
	if res.unreserve != nil {
		res.unreserve()
		res.unreserve = nil
	}
}
