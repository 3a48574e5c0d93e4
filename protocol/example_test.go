package protocol_test

import (
	"fmt"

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

func ExampleEncodeHeader() {
	fmt.Println(protocol.EncodeHeader("Zurich"))
	fmt.Println(protocol.EncodeHeader("Zürich"))
	// Output:
	// Zurich
	// =?base64?WsO8cmljaA==?=
}
