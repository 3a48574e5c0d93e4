package apps

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	scriptEnd = regexp.MustCompile(`</[sS][cC][rR][iI][pP][tT]`)
	// After "<!--" and then this, an HTML parser passes over the next </script>.
	scriptStart = regexp.MustCompile(`(?i)<script[\s/>]`)
)

// escapeScript keeps a script's text from ending its element, or from hiding the end.
// The escapes mean the same in a string, a template and a regular expression.
func escapeScript(text string) string {
	text = scriptEnd.ReplaceAllStringFunc(text, func(end string) string { return fmt.Sprintf(`</\u%04X%s`, end[2], end[3:]) })
	if scriptStart.MatchString(text) {
		text = strings.ReplaceAll(text, "<!--", `<!\u002D-`)
	}
	return text
}
