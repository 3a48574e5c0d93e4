package protocol

import (
	"encoding/base64"
	"errors"
	"strings"
	"unicode/utf8"
)

const base64Prefix, base64Suffix = "=?base64?", "?="

// EncodeHeader returns text as the value of an Mcp-Name or Mcp-Param header: as
// it is if that is safe, else in the base64 form.
func EncodeHeader(text string) string {
	_, ambiguous := cutBase64(text)
	if ambiguous || !isPlain(text) || text != strings.TrimSpace(text) || strings.Contains(text, "\t") {
		return base64Prefix + base64.StdEncoding.EncodeToString([]byte(text)) + base64Suffix
	}
	return text
}

// DecodeHeader reverses [EncodeHeader].
func DecodeHeader(value string) (string, error) {
	if !isPlain(value) {
		return "", errors.New("has characters outside printable ASCII; use the =?base64?...?= form")
	}
	encoded, ok := cutBase64(value)
	if !ok {
		return value, nil
	}
	text, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || !utf8.Valid(text) {
		return "", errors.New("is not padded base64 of UTF-8 text")
	}
	return string(text), nil
}

func cutBase64(value string) (string, bool) {
	rest, hasPrefix := strings.CutPrefix(value, base64Prefix)
	encoded, hasSuffix := strings.CutSuffix(rest, base64Suffix)
	return encoded, hasPrefix && hasSuffix
}

func isPlain(value string) bool {
	for i := range len(value) {
		if c := value[i]; c > '~' || c < ' ' && c != '\t' {
			return false
		}
	}
	return true
}
