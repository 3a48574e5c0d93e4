package toolsearch

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/tenon/tenon/protocol"
)

// Lexical returns the default [Ranker], for use inside another. It ranks by BM25F: a
// word counts most in a tool's name, then in its title and first sentence, then in the
// rest of its description and its input schema. English words match by their stems, and
// Chinese, Japanese, Korean and Thai text by pairs of characters. The tools that a query
// names come first.
//
// Each Ranker keeps an index, to which a search adds the tools that are new or changed.
func Lexical() Ranker {
	byWords := newLexical()
	return func(ctx context.Context, query string, tools []*protocol.Tool, limit int) ([]string, error) {
		asked, _ := named(query, tools, limit)
		ranked, err := byWords(ctx, query, tools, limit)
		names := distinct(asked, ranked)
		return names[:min(len(names), limit)], err
	}
}

// newLexical returns a Ranker that knows only words. search_tools itself finds the names in a query.
func newLexical() Ranker { return (&lexical{index: newIndex()}).rank }

// The parameters of BM25F. docs/context.md names the sets on which they were chosen.
const (
	saturation    = 1.2
	lengthPenalty = 0.5
)

func fieldWeights() [fieldCount]float32 {
	return [fieldCount]float32{fieldName: 2, fieldSummary: 1, fieldDetails: 0.5, fieldArguments: 0.5, fieldNested: 0.25}
}

// spareBytes is how far an index may outgrow twice the largest list before it starts over.
const spareBytes = 16 << 20

type lexical struct {
	mu      sync.RWMutex
	index   *index
	largest int // The size of the largest list that has added to the index.
}

func (l *lexical) rank(_ context.Context, query string, tools []*protocol.Tool, limit int) ([]string, error) {
	scores, indexed := l.scoreIndexed(query, tools)
	if !indexed {
		scores = l.indexAndScore(query, tools)
	}
	return best(tools, scores, limit), nil
}

func (l *lexical) scoreIndexed(query string, tools []*protocol.Tool) (scores []float32, indexed bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	ids := l.index.find(tools)
	if ids == nil {
		return nil, false
	}
	return l.index.score(query, ids), true
}

func (l *lexical) indexAndScore(query string, tools []*protocol.Tool) []float32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := 0
	for _, t := range tools {
		size += sizeOf(t)
	}
	if l.largest = max(l.largest, size); l.index.bytes > 2*l.largest+spareBytes {
		l.index, l.largest = newIndex(), size
	}
	ids := make([]int32, len(tools))
	for i, t := range tools {
		ids[i] = l.index.add(t)
	}
	return l.index.score(query, ids)
}

// score returns the score of each of the documents, as if the index held no others.
func (x *index) score(query string, ids []int32) []float32 {
	place := make([]int32, len(x.documents)) // In ids, from 1.
	for i, id := range ids {
		place[id] = int32(i + 1)
	}
	weights, perWord := fieldWeights(), x.penaltiesPerWord(ids)
	scores := make([]float32, len(ids))
	seen := map[term]bool{}
	for word := range words(query) {
		for _, t := range termsOf(word) {
			list := x.postings[t]
			if list == nil || seen[t] {
				continue
			}
			seen[t] = true
			weight := t.weight * rarity(*list, place, len(ids))
			for _, p := range *list {
				if place[p.document] == 0 {
					continue
				}
				var frequency float32
				for field, length := range x.documents[p.document].length {
					if p.count[field] > 0 {
						frequency += weights[field] * float32(p.count[field]) / (1 - lengthPenalty + perWord[field]*float32(length))
					}
				}
				scores[place[p.document]-1] += weight * frequency / (saturation + frequency)
			}
		}
	}
	return scores
}

// penaltiesPerWord divides lengthPenalty by each field's average length, where it is not empty.
func (x *index) penaltiesPerWord(ids []int32) (penalties [fieldCount]float32) {
	var total, filled [fieldCount]int
	for _, id := range ids {
		for field, length := range x.documents[id].length {
			total[field] += int(length)
			filled[field] += int(min(length, 1))
		}
	}
	for field := range penalties {
		penalties[field] = lengthPenalty * float32(filled[field]) / float32(max(total[field], 1))
	}
	return penalties
}

// rarity is a term's inverse document frequency among the documents that have a place.
func rarity(list []posting, place []int32, documents int) float32 {
	having := 0
	for _, p := range list {
		if place[p.document] != 0 {
			having++
		}
	}
	return float32(math.Log(1 + (float64(documents-having)+0.5)/(float64(having)+0.5)))
}

// best returns the names with the highest scores. Equal scores keep the order of the list.
func best(tools []*protocol.Tool, scores []float32, limit int) []string {
	var top []int
	for i := range tools {
		at := len(top)
		for at > 0 && scores[top[at-1]] < scores[i] {
			at--
		}
		if scores[i] > 0 && at < limit {
			top = slices.Insert(top, at, i)[:min(len(top)+1, limit)]
		}
	}
	names := make([]string, len(top))
	for i, at := range top {
		names[i] = tools[at].Name
	}
	return names
}
