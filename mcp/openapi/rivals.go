package openapi

import (
	"fmt"
	"slices"
)

// A restriction is what the author has put in the way of an operation.
type restriction struct {
	scopes []string
	closed bool // It is not served, or only with changes. No scope opens it then.
}

// A rival is an operation that the author has withheld or restricted. Another tool's path
// value could reach it, as id "export" leads from /users/{id} to /users/export.
type rival struct {
	method, path string
	shape        pathShape
	restriction
}

type rivals []rival

// findRivals returns the rivals among all endpoints. Those that are not chosen are closed.
func findRivals(doc *document, all []*endpoint, chosen map[*endpoint]restriction) (list rivals) {
	for _, e := range all {
		r, isChosen := chosen[e]
		r.closed = r.closed || !isChosen
		if r.closed || len(r.scopes) > 0 {
			list = append(list, rival{e.method, e.path, shapeOf(e.path, doc.spanning(e)), r})
		}
	}
	return list
}

// check refuses a filled-in path that fits a rival more closely than its own template.
// scopes are those that the calling tool requires.
func (list rivals) check(method string, own pathShape, filled string, scopes []string) error {
	if len(list) == 0 || !own.varies {
		return nil
	}
	filled = lenientPath(filled)
	strays := own.spans && !own.fits(filled)
	for _, other := range list {
		opened := !other.closed && !slices.ContainsFunc(other.scopes, func(scope string) bool { return !slices.Contains(scopes, scope) })
		if other.method != method || opened {
			continue
		}
		if (strays || other.shape.outranks(own) || own.spans && other.shape.mayOwn(filled, own)) && other.shape.fits(filled) {
			return fmt.Errorf("these path values lead to another operation, %s %s, which this tool cannot call", other.method, other.path)
		}
	}
	return nil
}
