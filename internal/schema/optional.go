package schema

import (
	stdjson "encoding/json"
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// OptionalMarker is the type of the first field of mcp.Optional. The other two
// are Value, a pointer, and Present.
type OptionalMarker struct{}

const optionalValue, optionalPresent = 1, 2

func isOptional(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() == 3 && t.Field(0).Type == reflect.TypeFor[OptionalMarker]() &&
		readsJSON(t) // A type that is defined as an Optional has none of its methods.
}

// optional returns the node of an Optional: that of its value, or null.
func (in *inference) optional(t reflect.Type) (*node, error) {
	if in.use == Form { // A form has no null.
		return in.node(t.Field(optionalValue).Type)
	}
	return in.element(t.Field(optionalValue).Type)
}

func (in *inference) checkOptional(f field) error {
	switch {
	case f.Type.Kind() == reflect.Pointer && isOptional(f.Type.Elem()):
		return errors.New("a pointer to an Optional would read null as absent; remove the *")
	case in.use == Output && isOptional(f.Type) && !f.has("omitzero"):
		return errors.New("an Optional in a result needs omitzero in its json tag")
	}
	return nil
}

// reachIntoOptionals makes the custom types apply within an Optional, whose own
// methods know only the standard ones.
func (ts *Types) reachIntoOptionals() {
	ts.marshalers = json.JoinMarshalers(ts.marshalers, json.MarshalToFunc(func(e *jsontext.Encoder, m stdjson.Marshaler) error {
		v := reflect.Indirect(reflect.ValueOf(m))
		if !v.IsValid() || !isOptional(v.Type()) || v.Field(optionalValue).IsNil() {
			return errors.ErrUnsupported
		}
		data, err := ts.Marshal(v.Field(optionalValue).Interface())
		if err != nil {
			return err
		}
		return e.WriteValue(data)
	}))
	ts.unmarshalers = json.JoinUnmarshalers(ts.unmarshalers, json.UnmarshalFromFunc(func(d *jsontext.Decoder, u stdjson.Unmarshaler) error {
		v := reflect.Indirect(reflect.ValueOf(u))
		if !v.IsValid() || !isOptional(v.Type()) {
			return errors.ErrUnsupported
		}
		v.Field(optionalPresent).SetBool(true)
		return json.UnmarshalDecode(d, v.Field(optionalValue).Addr().Interface())
	}))
}
