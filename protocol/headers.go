package protocol

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/jsonrpc"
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

// CheckHeaders compares Mcp-Method and Mcp-Name with the method and target (see
// [TargetParam]) in the body. Headers that are there must match even when they
// are not required, since a proxy may have routed on them.
func CheckHeaders(h http.Header, method, target string, required bool) *jsonrpc.Error {
	switch values := h[HeaderMethod]; {
	case len(values) == 0 && required:
		return missingHeader(HeaderMethod)
	case len(values) > 1 || len(values) == 1 && values[0] != method:
		return mismatch(HeaderMethod, strings.Join(values, ", "), method)
	case TargetParam(method) == "":
		return nil
	}
	got, found, err := readHeader(h, HeaderName, required)
	if found && got != target {
		return mismatch(HeaderName, got, target)
	}
	return err
}

func readHeader(h http.Header, name string, required bool) (text string, found bool, _ *jsonrpc.Error) {
	switch values := h[name]; {
	case len(values) > 1:
		return "", false, jsonrpc.Errorf(CodeHeaderMismatch, "header %s is sent more than once", name)
	case len(values) == 1:
		text, err := DecodeHeader(values[0])
		if err != nil {
			return "", false, jsonrpc.Errorf(CodeHeaderMismatch, "header %s %v", name, err)
		}
		return text, true, nil
	case required:
		return "", false, missingHeader(name)
	}
	return "", false, nil
}

func missingHeader(name string) *jsonrpc.Error {
	return jsonrpc.Errorf(CodeHeaderMismatch, "header %s is missing; it must mirror the body", name)
}

func mismatch(name, header, body string) *jsonrpc.Error {
	return jsonrpc.Errorf(CodeHeaderMismatch, "header %s is %.64q, but the body has %.64q", name, header, body)
}
