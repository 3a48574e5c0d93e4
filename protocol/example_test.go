package protocol_test

import (
	"fmt"
	"log"

	"github.com/tenon/tenon/protocol"
)

func ExampleVersion_Has() {
	for _, v := range protocol.Versions() {
		if v.Has(protocol.Handshake | protocol.FormElicitation) {
			fmt.Println(v)
		}
	}
	// Output:
	// 2025-11-25
	// 2025-06-18
}

func ExampleServed() {
	served, err := protocol.NewServed(protocol.V20251125, protocol.V20260728)
	if err != nil {
		log.Fatal(err)
	}
	agreed, _ := served.Initialize(protocol.V20241105)
	fmt.Println(agreed)
	_, refusal := served.Choose(protocol.VersionClaims{Header: protocol.V20241105})
	fmt.Println(refusal)
	// Output:
	// 2025-11-25
	// unsupported protocol version "2024-11-05": this server speaks [2026-07-28 2025-11-25] (code -32022)
}

// One result takes the form that each revision allows.
func ExampleShaper() {
	shaper := protocol.NewShaper(protocol.Implementation{Name: "primes", Version: "1.0.0"})
	result := &protocol.CallToolResult{StructuredContent: []byte(`[2, 3]`)}
	for _, v := range []protocol.Version{protocol.V20250618, protocol.V20260728} {
		encoded, err := shaper.AppendResult(nil, result, protocol.Shape{Version: v})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(string(encoded))
	}
	// Output:
	// {"content":[],"structuredContent":{"result":[2,3]}}
	// {"resultType":"complete","content":[],"structuredContent":[2,3],"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"primes","version":"1.0.0"}}}
}

func ExampleEncodeHeader() {
	fmt.Println(protocol.EncodeHeader("Zurich"))
	fmt.Println(protocol.EncodeHeader("Zürich"))
	// Output:
	// Zurich
	// =?base64?WsO8cmljaA==?=
}
