package mcp_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestExtensionNames(t *testing.T) {
	for name, valid := range map[string]bool{protocol.ExtensionTasks: true, "x/A_b.1": true, "search": false, "1a/b": false, "a./b": false, "a/b-": false, "a/b/c": false} {
		func() {
			defer func() {
				if fault := recover(); valid != (fault == nil) || !valid && !strings.Contains(fmt.Sprint(fault), name) {
					t.Errorf("%q: %v", name, fault)
				}
			}()
			mcp.NewServer("a", "1", nil).AddExtension(name, nil)
		}()
	}
}

func TestCancellationReasonIsLogged(t *testing.T) {
	var log bytes.Buffer
	srv := mcp.NewServer("a", "1", &mcp.Options{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	srv.Handle(t.Context(), &transport.Exchange{Body: []byte(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7,"reason":"too\nslow"}}`)})
	if want := `id=7 reason="too\nslow"`; !strings.Contains(log.String(), want) {
		t.Errorf("the log lacks %s:\n%s", want, &log)
	}
}
