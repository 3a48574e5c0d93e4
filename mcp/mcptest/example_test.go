package mcptest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

func ExampleConnect() {
	t := new(exampleT) // In a test, its *testing.T.

	type dropIn struct {
		Table string `json:"table"`
	}
	type form struct {
		Reason string `json:"reason"`
	}
	srv := mcp.NewServer("tables", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "drop"}, func(ctx context.Context, in dropIn) (string, error) {
		answer, err := mcp.Elicit[form](ctx, "why", "Why drop "+in.Table+"?")
		if err != nil {
			return "", err
		}
		return "dropped " + in.Table + ": " + answer.Reason, nil
	}))

	c := mcptest.Connect(t, srv, nil)
	defer c.Close()
	c.Tool("drop", nil).WantError("table")
	fmt.Println(c.Tool("drop", dropIn{"users"}, mcptest.Accept(form{"unused"})).Text)
	// Output: dropped users: unused
}

// exampleT stands in for a test, which an Example does not have.
type exampleT struct{ testing.TB }

func (*exampleT) Helper()                           {}
func (*exampleT) Cleanup(func())                    {}
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Errorf(format string, args ...any) { fmt.Printf(format+"\n", args...) }
func (*exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
