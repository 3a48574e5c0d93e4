package transport

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// refuse writes an error for a request whose message was never read.
func refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	refuseWith(w, r, status, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: message})
}

func refuseWith(w http.ResponseWriter, r *http.Request, status int, err *jsonrpc.Error) {
	version := cmp.Or(protocol.Version(first(r.Header, protocol.HeaderVersion)), protocol.V20250326)
	reply, _ := version.ShapeError(jsonrpc.ID{}, err).Append(nil)
	writeJSONHeader(w, status, len(reply))
	_, _ = w.Write(reply)
}

const allowedMethods = "GET, POST, DELETE, OPTIONS"

func writeJSONHeader(w http.ResponseWriter, status, length int) {
	h := w.Header()
	h["Content-Type"] = []string{"application/json"}
	if length > 1024 { // net/http measures a short body by itself, for less.
		h["Content-Length"] = []string{strconv.Itoa(length)}
	}
	if status == http.StatusMethodNotAllowed {
		h.Set("Allow", allowedMethods)
	}
	w.WriteHeader(status)
}
