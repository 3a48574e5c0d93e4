// Package claims encodes a caller's claims with their Go types. Plain JSON would turn an int
// into a float64, and a []string into a []any, which the code that reads them does not expect.
package claims

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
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

// leaves are the types that a claim can be made of, apart from slices and maps.
var leaves = []reflect.Type{
	reflect.TypeFor[any](), reflect.TypeFor[string](), reflect.TypeFor[bool](), reflect.TypeFor[float64](), reflect.TypeFor[float32](),
	reflect.TypeFor[int](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint](), reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[time.Time](), reflect.TypeFor[json.Number](),
}

// typeNamed returns the type whose String is name, or nil if it cannot be stored.
func typeNamed(name string) reflect.Type {
	if rest, ok := strings.CutPrefix(name, "[]"); ok {
		if elem := typeNamed(rest); elem != nil {
			return reflect.SliceOf(elem)
		}
	} else if rest, ok := strings.CutPrefix(name, "map[string]"); ok {
		if elem := typeNamed(rest); elem != nil {
			return reflect.MapOf(reflect.TypeFor[string](), elem)
		}
	} else if i := slices.IndexFunc(leaves, func(t reflect.Type) bool { return t.String() == name }); i >= 0 {
		return leaves[i]
	}
	return nil
}

// isPlain reports whether JSON keeps all of a type's values, since it holds no any.
func isPlain(t reflect.Type) bool { return !strings.HasSuffix(t.String(), "interface {}") }

// Encode fails on a claim that would not come back with its type.
func Encode(claims map[string]any) (_ map[string]Value, err error) {
	if claims == nil {
		return nil, nil
	}
	encoded := map[string]Value{}
	for name, claim := range claims {
		if encoded[name], err = encode(claim, 0); err != nil {
			return nil, fmt.Errorf("claim %q: %w", name, err)
		}
	}
	return encoded, nil
}

func encode(claim any, depth int) (v Value, err error) {
	if claim == nil {
		return v, nil
	}
	from := reflect.ValueOf(claim)
	switch v.Type = from.Type().String(); {
	case depth > maxDepth:
		err = fmt.Errorf("it is nested more than %d deep", maxDepth)
	case typeNamed(v.Type) != from.Type():
		err = fmt.Errorf("a %T cannot be stored; use strings, numbers, booleans, times, and slices and maps of those", claim)
	case isPlain(from.Type()):
		v.Plain, err = jsonx.Marshal(claim)
	case from.Kind() == reflect.Slice:
		v.Items = make([]Value, from.Len())
		for i := 0; i < from.Len() && err == nil; i++ {
			v.Items[i], err = encode(from.Index(i).Interface(), depth+1)
		}
	default:
		v.Members = map[string]Value{}
		for members := from.MapRange(); members.Next() && err == nil; {
			v.Members[members.Key().String()], err = encode(members.Value().Interface(), depth+1)
		}
	}
	return v, err
}

// Decode undoes Encode.
func Decode(encoded map[string]Value) (claims map[string]any, err error) {
	if encoded != nil {
		err = Value{Type: "map[string]interface {}", Members: encoded}.decode(reflect.ValueOf(&claims).Elem())
	}
	return claims, err
}

func (v Value) decode(into reflect.Value) (err error) {
	if v.Type == "" {
		return nil
	}
	t := typeNamed(v.Type)
	if t == nil || !t.AssignableTo(into.Type()) {
		return fmt.Errorf("a claim has the unknown type %q", v.Type)
	}
	claim := reflect.New(t).Elem()
	switch {
	case isPlain(t):
		err = jsonx.Unmarshal(v.Plain, claim.Addr().Interface())
	case t.Kind() == reflect.Slice:
		claim.Set(reflect.MakeSlice(t, len(v.Items), len(v.Items)))
		for i, item := range v.Items {
			err = errors.Join(err, item.decode(claim.Index(i)))
		}
	default:
		claim.Set(reflect.MakeMap(t))
		for name, member := range v.Members {
			value := reflect.New(t.Elem()).Elem()
			err = errors.Join(err, member.decode(value))
			claim.SetMapIndex(reflect.ValueOf(name), value)
		}
	}
	into.Set(claim)
	return err
}
