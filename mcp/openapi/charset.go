package openapi

import (
	"fmt"
	"net/url"
	"regexp"

	"golang.org/x/text/encoding/ianaindex"
)

var (
	charsetParameter = regexp.MustCompile(`(?i);\s*charset\s*=\s*"?([^";\s]+)`)
	namesUTF8        = regexp.MustCompile(`(?i)^utf-?8`)
	escapedNonASCII  = regexp.MustCompile(`(?i)(%[89a-f][0-9a-f])+`)
)

// inCharset encodes text in the charset of its media type. It reads the name as IANA does,
// since browsers take ISO-8859-1 and ASCII for a wider set.
func inCharset(text []byte, media string) ([]byte, error) {
	name := charsetParameter.FindStringSubmatch(media)
	if name == nil || namesUTF8.MatchString(name[1]) {
		return text, nil
	}
	charset, _ := ianaindex.IANA.Encoding(name[1]) // It is nil with an error.
	if charset == nil {
		return nil, fmt.Errorf("the API takes the charset %.40q, which is not supported", name[1])
	}
	encoded, err := charset.NewEncoder().Bytes(text)
	if err != nil {
		return nil, fmt.Errorf("the text has a character that the API's charset %.40q lacks", name[1])
	}
	return encoded, nil
}

// formInCharset is like inCharset for a form, whose charset applies before its escapes.
func formInCharset(form, media string) (encoded []byte, err error) {
	return []byte(escapedNonASCII.ReplaceAllStringFunc(form, func(escaped string) string {
		text, _ := url.QueryUnescape(escaped) // The pattern has matched.
		data, failure := inCharset([]byte(text), media)
		if failure != nil {
			err = failure
		}
		return url.QueryEscape(string(data))
	})), err
}
