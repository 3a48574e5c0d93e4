package overflow

// ToolName is the name of the tool that [Install] adds.
const ToolName = "read_result"

const (
	scheme = "result://"
	// structuredSuffix ends the URI of structured content that differs from the text.
	structuredSuffix = ".json"
	// pageSeparator comes between a result's URI and a pageRequest.
	pageSeparator = "~"
)
