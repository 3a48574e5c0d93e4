package protocol

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/httpx/header"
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
// are not required, since a proxy may have routed on them. A header that is
// repeated, on several lines or joined with commas, must match in every copy.
func CheckHeaders(h http.Header, method, target string, required bool) *jsonrpc.Error {
	switch lines := h[HeaderMethod]; {
	case len(lines) == 0 && required:
		return missingHeader(HeaderMethod)
	case slices.ContainsFunc(lines, func(line string) bool { return !header.Repeats(line, method) }):
		return mismatch(HeaderMethod, strings.Join(lines, ", "), method)
	case TargetParam(method) == "":
		return nil
	}
	return checkMirror(h, HeaderName, target, false, required)
}

// checkMirror compares every copy of an Mcp-Name or Mcp-Param header with the body's text.
func checkMirror(h http.Header, name, want string, isNumber, required bool) *jsonrpc.Error {
	if len(h[name]) == 0 && required {
		return missingHeader(name)
	}
	for _, value := range h[name] {
		if header.Repeats(value, want) { // The text may have commas of its own.
			value = want
		} else if first := header.FirstCopy(value); header.Repeats(value, first) {
			value = first
		}
		got, err := DecodeHeader(value)
		if err != nil {
			return jsonrpc.Errorf(CodeHeaderMismatch, "header %s %v", name, err)
		}
		if got != want && (!isNumber || integerText(got) != want) {
			return mismatch(name, got, want)
		}
	}
	return nil
}

func missingHeader(name string) *jsonrpc.Error {
	return jsonrpc.Errorf(CodeHeaderMismatch, "header %s is missing; it must mirror the body", name)
}

func mismatch(name, sent, body string) *jsonrpc.Error {
	return jsonrpc.Errorf(CodeHeaderMismatch, "header %s is %.64q, but the body has %.64q", name, sent, body)
}
