package toolsearch

import (
	"hash/maphash"
	"strings"

	"github.com/tenon/tenon/protocol"
)

// The fields of a tool that are searched.
const (
	fieldName      = iota
	fieldSummary   // The title, and the first sentence of the description.
	fieldDetails   // The rest of the description.
	fieldArguments // The names, values and descriptions of the arguments.
	fieldNested    // The same, of the arguments within arguments.
	fieldCount
)

const (
	// maxTextBytes is how much of one title or description is indexed.
	maxTextBytes = 4 << 10
	// maxSummaryBytes ends a first sentence that does not end by itself.
	maxSummaryBytes = 300
	// documentOverhead is what a document counts as, beside its tool's text.
	documentOverhead = 512
)

// An index holds the tools of all callers, and those that have since gone. A search
// counts only the ones in its caller's list, so the others never affect a result.
type index struct {
	documents []document
	byTool    map[*protocol.Tool]int32
	byText    map[uint64]int32 // Finds a tool that has a new pointer and the same text.
	seed      maphash.Seed
	postings  map[term]*[]posting
	byWord    map[string][]*[]posting // Saves stemming a word twice.
	bytes     int
}

type document struct {
	tool   *protocol.Tool
	length [fieldCount]uint32
}

// A posting says how often a term occurs in each field of a document.
type posting struct {
	document int32
	count    [fieldCount]uint8
}

func newIndex() *index {
	return &index{
		byTool: map[*protocol.Tool]int32{}, byText: map[uint64]int32{}, seed: maphash.MakeSeed(),
		postings: map[term]*[]posting{}, byWord: map[string][]*[]posting{},
	}
}

// find returns the document of each tool, or nil if one is not indexed.
func (x *index) find(tools []*protocol.Tool) []int32 {
	ids := make([]int32, len(tools))
	for i, t := range tools {
		id, known := x.byTool[t]
		if !known {
			return nil
		}
		ids[i] = id
	}
	return ids
}

// add returns the document of a tool, which it indexes if need be.
func (x *index) add(t *protocol.Tool) int32 {
	if id, known := x.byTool[t]; known {
		return id
	}
	digest := maphash.Comparable(x.seed, struct {
		name, title, description string
		schema                   uint64
	}{t.Name, titleOf(t), t.Description, maphash.Bytes(x.seed, t.InputSchema)})
	id, known := x.byText[digest]
	if known {
		delete(x.byTool, x.documents[id].tool)
	} else {
		id = int32(len(x.documents))
		x.documents = append(x.documents, document{length: x.post(id, fieldsOf(t))})
		x.byText[digest] = id
		x.bytes += sizeOf(t)
	}
	x.documents[id].tool, x.byTool[t] = t, id
	return id
}

// post adds the words of the newest document, and returns the length of each field.
func (x *index) post(id int32, fields [fieldCount]string) (length [fieldCount]uint32) {
	for field, text := range fields {
		for word := range words(text) {
			length[field]++
			for _, list := range x.listsOf(word) {
				if n := len(*list); n == 0 || (*list)[n-1].document != id {
					*list = append(*list, posting{document: id})
				}
				if count := &(*list)[len(*list)-1].count[field]; *count < 255 {
					*count++
				}
			}
		}
	}
	return length
}

func (x *index) listsOf(word string) []*[]posting {
	lists, known := x.byWord[word]
	if !known {
		for _, t := range termsOf(word) {
			if x.postings[t] == nil {
				x.postings[t] = new([]posting)
			}
			lists = append(lists, x.postings[t])
		}
		x.byWord[word] = lists
	}
	return lists
}

func sizeOf(t *protocol.Tool) int {
	return documentOverhead + len(t.Title) + len(t.Description) + len(t.InputSchema) + len(t.OutputSchema)
}

func titleOf(t *protocol.Tool) string {
	if t.Title == "" && t.Annotations != nil {
		return t.Annotations.Title
	}
	return t.Title
}

func fieldsOf(t *protocol.Tool) [fieldCount]string {
	summary, details := splitSummary(strings.TrimSpace(t.Description))
	if title := titleOf(t); !strings.HasPrefix(summary, title) {
		summary = title + "\n" + summary
	}
	top, nested := argumentsOf(t.InputSchema)
	return [fieldCount]string{t.Name, clipped(summary), clipped(details), top, nested}
}

func clipped(text string) string { return text[:min(len(text), maxTextBytes)] }

// splitSummary cuts a description after its first sentence or line.
func splitSummary(description string) (summary, details string) {
	for i, r := range description {
		endsSentence := strings.ContainsRune(".!?", r) && strings.HasPrefix(description[i+1:], " ")
		if endsSentence || strings.ContainsRune("\n。！？", r) || i > maxSummaryBytes && classOf(r) != spaced {
			return description[:i], description[i:]
		}
	}
	return description, ""
}
