package openapi

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

// mediaByExtension gives the usual type first, and then others that documents use. Package
// mime is not asked, since its answers depend on the machine.
var mediaByExtension = map[string]string{
	"txt": "text/plain", "csv": "text/csv application/csv", "tsv": "text/tab-separated-values", "md": "text/markdown",
	"html": "text/html", "htm": "text/html", "css": "text/css", "js": "text/javascript application/javascript",
	"ics": "text/calendar", "vcf": "text/vcard", "vtt": "text/vtt", "srt": "application/x-subrip", "eml": "message/rfc822",
	"json": jsonMedia, "jsonl": "application/jsonl application/x-ndjson", "ndjson": "application/x-ndjson",
	"xml": "application/xml text/xml", "yaml": "application/yaml", "yml": "application/yaml application/x-yaml text/yaml",
	"pdf": "application/pdf", "rtf": "application/rtf", "epub": "application/epub+zip",
	"zip": "application/zip application/x-zip-compressed", "tar": "application/x-tar",
	"gz": "application/gzip application/x-gzip", "tgz": "application/gzip application/x-gzip",
	"doc": "application/msword", "xls": "application/vnd.ms-excel", "ppt": "application/vnd.ms-powerpoint",
	"docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
	"xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
	"pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
	"odt":  "application/vnd.oasis.opendocument.text", "ods": "application/vnd.oasis.opendocument.spreadsheet",
	"png": "image/png", "jpg": "image/jpeg", "jpeg": "image/jpeg", "gif": "image/gif", "webp": "image/webp",
	"svg": "image/svg+xml", "bmp": "image/bmp", "tif": "image/tiff", "tiff": "image/tiff", "heic": "image/heic", "avif": "image/avif",
	"mp3": "audio/mpeg", "m4a": "audio/mp4", "wav": "audio/wav", "flac": "audio/flac", "aac": "audio/aac", "ogg": "audio/ogg",
	"mp4": "video/mp4", "mov": "video/quicktime", "webm": "video/webm", "mpeg": "video/mpeg", "avi": "video/x-msvideo",
}

// mediaOfName returns the types that a file's name suggests. The last two are ranges, which
// find a declared type that is named after the extension.
func mediaOfName(filename string) []string {
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(filename), "."))
	if !httpToken.MatchString(extension) || strings.Contains(extension, "*") {
		return nil
	}
	return append(strings.Fields(mediaByExtension[extension]), "*/"+extension, "*/x-"+extension)
}

// mediaList splits a list of media types. A comma within a parameter's value separates none.
func mediaList(declared string) []string {
	list, quoted := []string{""}, false
	for piece := range strings.SplitSeq(declared, ",") {
		if quoted {
			list[len(list)-1] += "," + piece
		} else {
			list = append(list, strings.TrimSpace(piece))
		}
		quoted = quoted != (strings.Count(piece, `"`)%2 == 1)
	}
	return slices.DeleteFunc(list, func(media string) bool { return media == "" })
}

func isRange(media string) bool { return strings.Contains(mediaType(media), "*") }

// covers reports whether a type or a range, such as image/*, includes a type.
func covers(declared, media string) bool {
	matched, _ := path.Match(mediaType(declared), mediaType(media)) // A malformed range covers nothing.
	return matched
}

// chooseMedia returns the one type to send data as, of the types and ranges that are
// declared. The first of the hints that they allow decides, and else the first bytes of data.
func chooseMedia(declared string, data []byte, hints ...string) string {
	allowed := mediaList(cmp.Or(declared, "*/*"))
	// A text can start as an image does, as "BMW" does. Only a declared type confirms that.
	if len(data) > 0 && (!utf8.Valid(data) || !slices.Contains(allowed, "*/*")) {
		hints = append(slices.Clip(hints), http.DetectContentType(data))
		if utf8.Valid(data) {
			hints = append(hints, "text/*", "*/*json", "*/*xml")
		}
	}
	for _, hint := range append(slices.Clip(hints), bytesMedia, "*/*") {
		for _, one := range allowed {
			if !isRange(one) && covers(hint, one) {
				return one
			}
		}
		if !isRange(hint) && slices.ContainsFunc(allowed, func(one string) bool { return covers(one, hint) }) {
			return hint
		}
	}
	return cmp.Or(append(slices.DeleteFunc(hints, isRange), bytesMedia)...)
}

// narrowMedia returns a schema's contentMediaType, unless what is declared beside the
// schema contradicts it. FastAPI states application/octet-stream for every file, so that says nothing.
func narrowMedia(declared, stated string) string {
	if stated == "" || stated == bytesMedia || declared != "" && !slices.ContainsFunc(mediaList(declared), func(one string) bool { return covers(one, stated) }) {
		return declared
	}
	return stated
}
