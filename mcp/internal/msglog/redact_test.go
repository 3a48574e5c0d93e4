package msglog

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// redactions maps messages to what is logged of them, with # for a redacted part.
var redactions = map[string]string{
	"{\n \"id\": 9007199254740993, \"n\": 1.50 }":                    `{"id":9007199254740993,"n":1.50}`,
	`{"progressToken":"p","maxTokens":5,"token":7,"next":"n"}`:       `{"progressToken":"p","maxTokens":5,"token":7,"next":"n"}`,
	`{"properties":{"password":{"type":"string"}}}`:                  `{"properties":{"password":{"type":"string"}}}`,
	`[{"access_token":"a","API-Key":"b","Cookie":["c","d"]},"kept"]`: `[{"access_token":"#","API-Key":"#","Cookie":["#","#"]},"kept"]`,
	`{"text":"it is \u006bnown-secret.","known-secret":1}`:           `{"text":"it is #.","#":1}`,
	`{"text":"{\"refreshToken\": \"a\\\"b\",\"n\":\"1\"}"}`:          `{"text":"{\"refreshToken\": \"#\",\"n\":\"1\"}"}`,
	`"/mcp?sessionId=ABC&n=1 Bearer abcdefgh eyJa.b.c token := f()"`: `"/mcp?sessionId=#&n=1 Bearer # # token := f()"`,
	`{"progressToken":"p","token":"cut sho`:                          `{"progressToken":"p","token":"#`,
	`{"a":1} known-secret`:                                           `{"a":1} #`,
}

func TestRedact(t *testing.T) {
	known := []string{"known-secret"}
	for message, want := range redactions {
		got := string(redactJSON([]byte(message), known))
		if got == "" {
			got = redactText(message, known)
		}
		if want = strings.ReplaceAll(want, "#", redacted); got != want {
			t.Errorf("%s\n got %s\nwant %s", message, got, want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	for message := range redactions {
		f.Add([]byte(message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		got := redactJSON(message, []string{"known-secret"})
		if got != nil && !json.Valid(got) || bytes.Contains(got, []byte("\n")) || bytes.Contains(got, []byte("known-secret")) {
			t.Errorf("%q is logged as %q", message, got)
		}
	})
}
