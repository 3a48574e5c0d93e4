package protocol

// A Version names a revision of the protocol.
type Version string

// The revisions that this package knows. The first four are "legacy": they
// start with an initialize handshake. The last is "modern".
const (
	V20241105 Version = "2024-11-05"
	V20250326 Version = "2025-03-26"
	V20250618 Version = "2025-06-18"
	V20251125 Version = "2025-11-25"
	V20260728 Version = "2026-07-28"
)

// A Feature is something that only some revisions have.
type Feature uint64

// The features, for [Version.Has].
const (
	// Handshake is the legacy era: initialize, sessions, ping, logging/setLevel,
	// resources/subscribe, and requests from the server.
	Handshake Feature = 1 << iota
	// Stateless is the modern era: per-request _meta, server/discover,
	// subscriptions/listen, resultType, cache hints, mirrored headers,
	// input-required results, and extensions.
	Stateless
	// Batches are JSON-RPC batches.
	Batches
	// AudioContent is the audio content type.
	AudioContent
	// ResourceLinks is the resource_link content type.
	ResourceLinks
	// StructuredOutput is a tool's outputSchema and structuredContent.
	StructuredOutput
	// AnySchema allows output that is not an object, and boolean subschemas.
	AnySchema
	// FormElicitation asks the user to fill in a form.
	FormElicitation
	// RichForms adds multiple choice and titled options to forms.
	RichForms
	// URLElicitation asks the user to visit a URL.
	URLElicitation
	// SamplingTools adds tools, and several blocks a message, to sampling.
	SamplingTools
	// PrimingEvents lets an event stream start with an id and no data.
	PrimingEvents
	// OptionalErrorID leaves out the id of an error, rather than writing null,
	// when the request's id cannot be read.
	OptionalErrorID
)

const (
	since20250618 = AudioContent | ResourceLinks | StructuredOutput | FormElicitation
	since20251125 = since20250618 | RichForms | URLElicitation | SamplingTools | OptionalErrorID
)

// revisions is the revision table, newest first.
var revisions = [...]struct {
	version  Version
	features Feature
}{
	{V20260728, Stateless | since20251125 | AnySchema},
	{V20251125, Handshake | since20251125 | PrimingEvents},
	{V20250618, Handshake | since20250618},
	{V20250326, Handshake | AudioContent | Batches},
	{V20241105, Handshake},
}

// Versions returns the known revisions, newest first.
func Versions() []Version {
	versions := make([]Version, len(revisions))
	for i, r := range revisions {
		versions[i] = r.version
	}
	return versions
}

// Has reports whether the revision has all of the features. An unknown revision
// has none.
func (v Version) Has(features Feature) bool {
	i := v.row()
	return i >= 0 && revisions[i].features&features == features
}

func (v Version) row() int {
	for i := range revisions {
		if revisions[i].version == v {
			return i
		}
	}
	return -1
}

// HasMethod reports false for a method that only other revisions define.
func (v Version) HasMethod(method string) bool {
	switch method {
	case MethodInitialize, MethodPing, MethodSetLevel, MethodSubscribe, MethodUnsubscribe,
		NotifyInitialized, NotifyRootsChanged:
		return v.Has(Handshake)
	case MethodDiscover, MethodListen, MethodGetTask, MethodUpdateTask, MethodCancelTask:
		return v.Has(Stateless)
	}
	return true
}
