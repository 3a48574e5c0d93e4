// Package claims encodes a caller's claims with their Go types. Plain JSON would turn an int
// into a float64, and a []string into a []any, which the code that reads them does not expect.
package claims

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
)

// A Value is one claim. The zero Value is nil.
type Value struct {
	Type    string           `json:"type,omitzero"`
	Plain   json.RawMessage  `json:"value,omitzero"`
	Members map[string]Value `json:"members,omitzero"`
	Items   []Value          `json:"items,omitzero"`
}

// maxDepth stops a value that holds itself.
const maxDepth = 64

// plainTypes are named by their String in stored data.
var plainTypes = []reflect.Type{
	reflect.TypeFor[string](), reflect.TypeFor[bool](), reflect.TypeFor[float64](), reflect.TypeFor[float32](),
	reflect.TypeFor[int](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[time.Time](), reflect.TypeFor[json.Number](), reflect.TypeFor[[]byte](),
	reflect.TypeFor[[]string](), reflect.TypeFor[[]int](), reflect.TypeFor[[]int64](),
	reflect.TypeFor[map[string]string](), reflect.TypeFor[map[string]bool](), reflect.TypeFor[map[string][]string](),
}

// Encode fails on a claim that would not come back with its type.
func Encode(claims map[string]any) (map[string]Value, error) { return encodeMembers(claims, 0) }

func encodeMembers(members map[string]any, depth int) (_ map[string]Value, err error) {
	if members == nil {
		return nil, nil
	}
	encoded := map[string]Value{}
	for name, member := range members {
		if encoded[name], err = encode(member, depth+1); err != nil {
			if depth == 0 {
				err = fmt.Errorf("claim %q: %w", name, err)
			}
			return nil, err
		}
	}
	return encoded, nil
}

func encode(claim any, depth int) (v Value, err error) {
	if depth > maxDepth {
		return v, fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	switch claim := claim.(type) {
	case nil:
	case map[string]any:
		v.Type = "object"
		v.Members, err = encodeMembers(claim, depth)
	case []any:
		v.Type, v.Items = "array", make([]Value, len(claim))
		for i := 0; i < len(claim) && err == nil; i++ {
			v.Items[i], err = encode(claim[i], depth+1)
		}
	default:
		if !slices.Contains(plainTypes, reflect.TypeOf(claim)) {
			return v, fmt.Errorf("a %T cannot be stored; use strings, numbers, booleans, times, and lists and maps of those", claim)
		}
		v.Type = reflect.TypeOf(claim).String()
		v.Plain, err = jsonx.Marshal(claim)
	}
	return v, err
}

// Decode undoes Encode.
func Decode(encoded map[string]Value) (_ map[string]any, err error) {
	if encoded == nil {
		return nil, nil
	}
	claims := map[string]any{}
	for name, v := range encoded {
		if claims[name], err = v.decode(); err != nil {
			return nil, err
		}
	}
	return claims, nil
}

func (v Value) decode() (_ any, err error) {
	switch v.Type {
	case "":
		return nil, nil
	case "object":
		return Decode(v.Members)
	case "array":
		items := make([]any, len(v.Items))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = v.Items[i].decode()
		}
		return items, err
	}
	i := slices.IndexFunc(plainTypes, func(t reflect.Type) bool { return t.String() == v.Type })
	if i < 0 {
		return nil, fmt.Errorf("a claim has the unknown type %q", v.Type)
	}
	claim := reflect.New(plainTypes[i])
	err = jsonx.Unmarshal(v.Plain, claim.Interface())
	return claim.Elem().Interface(), err
}
