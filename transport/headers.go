package transport

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/httpx/header"
)

// accepts holds which of the two reply types a client takes.
type accepts struct{ json, events bool }

// parseAccept lets the most specific range decide for each type, as HTTP asks.
// No header accepts both.
func parseAccept(values []string) accepts {
	var a accepts
	var jsonRank, eventsRank, ranges int
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			mediaRange, params, _ := strings.Cut(item, ";")
			if mediaRange = strings.TrimSpace(mediaRange); mediaRange == "" {
				continue
			}
			ranges++
			if rank := specificity(mediaRange, "application/json", "application/*"); rank > jsonRank {
				jsonRank, a.json = rank, isWanted(params)
			}
			if rank := specificity(mediaRange, "text/event-stream", "text/*"); rank > eventsRank {
				eventsRank, a.events = rank, isWanted(params)
			}
		}
	}
	if ranges == 0 {
		return accepts{true, true}
	}
	return a
}

func specificity(mediaRange, exact, family string) int {
	switch {
	case strings.EqualFold(mediaRange, exact):
		return 3
	case strings.EqualFold(mediaRange, family):
		return 2
	case mediaRange == "*/*":
		return 1
	}
	return 0
}

func isWanted(params string) bool {
	for param := range strings.SplitSeq(params, ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(param), "="); strings.EqualFold(name, "q") {
			q, err := strconv.ParseFloat(value, 64)
			return err != nil || q > 0
		}
	}
	return true
}

// checkBodyType refuses all but JSON, which also keeps out the posts that a web
// page can send without a preflight.
func checkBodyType(h http.Header) (fault string) {
	mediaType, _, _ := strings.Cut(first(h, "Content-Type"), ";")
	if !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return fmt.Sprintf("send Content-Type: application/json, not %.64q", mediaType)
	}
	if coding := first(h, "Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return fmt.Sprintf("send the body uncompressed, not with Content-Encoding %.64q", coding)
	}
	return ""
}

// first returns a header's first line, or one copy if a proxy has only repeated it.
func first(h http.Header, canonicalKey string) string {
	value, _ := header.Single(h[canonicalKey])
	return value
}
