package jsonrpc_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"

	"github.com/tenon/tenon/jsonrpc"
)

func ExampleConn() {
	add := func(_ context.Context, m *jsonrpc.Message) (json.RawMessage, error) {
		var terms [2]int
		if err := json.Unmarshal(m.Params, &terms); err != nil {
			return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "send two integers")
		}
		return json.Marshal(terms[0] + terms[1])
	}
	near, far := net.Pipe()
	server := jsonrpc.NewConn(jsonrpc.NewLineStream(far, far, nil), &jsonrpc.ConnOptions{Handler: add})
	defer server.Close()
	client := jsonrpc.NewConn(jsonrpc.NewLineStream(near, near, nil), nil)
	defer client.Close()

	sum, err := client.Call(context.Background(), "add", json.RawMessage(`[2, 3]`))
	fmt.Println(string(sum), err)
	_, err = client.Call(context.Background(), "add", json.RawMessage(`["two"]`))
	fmt.Println(err)
	// Output:
	// 5 <nil>
	// send two integers (code -32602)
}

// A message that is refused still says whether to reply, and to which id.
func ExampleParse() {
	m, fault := jsonrpc.Parse([]byte(`{"jsonrpc":"2.0","method":"a","params":{"n":1,"n":2},"id":"x"}`), jsonrpc.Limits{})
	if fault != nil && m.WantsReply() {
		fmt.Println(m.ID, fault)
	}
	// Output: "x" invalid request: duplicate key at "/params/n" (code -32600)
}
