package openapi

import (
	"slices"
	"strings"
)

const (
	formMedia      = "application/x-www-form-urlencoded"
	multipartMedia = "multipart/form-data"
	jsonMedia      = "application/json"
	textMedia      = "text/plain; charset=utf-8"
	bytesMedia     = "application/octet-stream"
)

// mediaType returns a Content-Type without its parameters, in lower case.
func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func isJSON(contentType string) bool {
	media := mediaType(contentType)
	return strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json") ||
		strings.HasPrefix(media, "application/x-amz-json")
}

// jsonRank orders media types: plain JSON, other JSON, and the rest.
func jsonRank(contentType string) int {
	switch {
	case mediaType(contentType) == "application/json":
		return 0
	case isJSON(contentType):
		return 1
	}
	return 2
}

var textSubtypes = []string{
	"xml", "yaml", "x-yaml", "toml", "csv", "sql", "graphql", "javascript", "jwt",
	"ndjson", "x-ndjson", "jsonl", "jsonlines", "x-www-form-urlencoded",
}

// syntaxOf returns the suffix of a type such as image/svg+xml, or else its subtype.
func syntaxOf(media string) string { return media[strings.LastIndexAny(media, "/+")+1:] }

func isText(contentType string) bool {
	media := mediaType(contentType)
	return strings.HasPrefix(media, "text/") || isJSON(media) || slices.Contains(textSubtypes, syntaxOf(media))
}

// isBinary reports whether a type is known to be one of bytes. isText is false for unknown ones too.
func isBinary(contentType string) bool {
	kind, subtype, _ := strings.Cut(mediaType(contentType), "/")
	return slices.Contains([]string{"image", "audio", "video", "font"}, kind) || slices.Contains([]string{"pdf", "zip", "gzip", "x-tar"}, subtype)
}

// isSequence reports whether a type is one of JSON values that follow each other.
func isSequence(contentType string) bool {
	return slices.Contains([]string{"ndjson", "x-ndjson", "jsonl", "jsonlines", "json-seq"}, syntaxOf(mediaType(contentType)))
}
