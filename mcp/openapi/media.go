package openapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

const (
	formMedia      = "application/x-www-form-urlencoded"
	multipartMedia = "multipart/form-data"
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

func isText(contentType string) bool {
	media := mediaType(contentType)
	subtype := media[strings.LastIndexAny(media, "/+")+1:]
	return strings.HasPrefix(media, "text/") || isJSON(media) || slices.Contains(textSubtypes, subtype)
}

// concreteMedia returns the type to send data as. A document may give a range, such
// as image/*, or a list.
func concreteMedia(declared string, data []byte) string {
	if !strings.ContainsAny(declared, "*,") {
		return cmp.Or(declared, bytesMedia)
	}
	detected := http.DetectContentType(data)
	first, _, _ := strings.Cut(declared, ",")
	if strings.Contains(declared, "*") || strings.Contains(declared, mediaType(detected)) {
		return detected
	}
	return first
}
