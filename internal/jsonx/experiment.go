//go:build goexperiment.jsonv2 && !go1.27

package jsonx

// The experiment replaces the JSON v2 module with an earlier draft, which would drop unknown
// keys without a word. So the build stops here, with this text in the compiler's error.
const _ int = "Tenon does not support GOEXPERIMENT=jsonv2 on Go 1.26: unset it, or use Go 1.27"
