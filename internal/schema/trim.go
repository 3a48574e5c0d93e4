package schema

import (
	"reflect"
	"time"
)

// A trimmer removes from an encoding what the encoder has no option to leave out: the
// members that nil pointer fields wrote, and the clocks of dates.
type trimmer struct {
	cursor
	types    *registry
	keepsNil bool
	inDate   bool // The nearest field is tagged as a date.
}

func (o trimmer) trim(data []byte, v any) ([]byte, error) {
	o.cursor = newCursor(data)
	defer o.r.Close()
	if err := o.value(reflect.TypeOf(v), reflect.ValueOf(v)); err != nil {
		return nil, err
	}
	return o.edits.apply(data, 0, false), nil
}

// value walks the encoding of v, of type t. Below a map key that cannot be traced
// back to its entry, v is the zero Value and the type alone decides.
func (o *trimmer) value(t reflect.Type, v reflect.Value) error {
	next := o.r.PeekKind()
	if next != '{' && next != '[' && (next != '"' || !o.inDate) {
		return o.r.SkipValue()
	}
	c := o.types.codecFor(t)
	switch kind := t.Kind(); {
	case o.inDate && t == timeType && o.types.custom[t].marshalers == nil:
		return o.cutToDate()
	case o.inDate && isOptional(t):
		if v.IsValid() {
			v = v.Field(optionalValue)
		}
		return o.value(t.Field(optionalValue).Type, v)
	case !c.pointers && !c.dates && !o.inDate || c.custom:
	case kind == reflect.Pointer:
		return o.value(t.Elem(), reflect.Indirect(v))
	case kind == reflect.Interface && v.IsValid() && !v.IsNil():
		return o.value(v.Elem().Type(), v.Elem())
	case next == '"':
	case kind == reflect.Slice || kind == reflect.Array:
		return o.elements(t, v)
	case kind == reflect.Map:
		return o.entries(t, v)
	case kind == reflect.Struct:
		return o.fields(c, v)
	}
	return o.r.SkipValue()
}

func (o *trimmer) elements(t reflect.Type, v reflect.Value) error {
	_, err := o.r.Open()
	for i := 0; err == nil && o.r.PeekKind() != ']'; i++ {
		var element reflect.Value
		if v.IsValid() && i < v.Len() {
			element = v.Index(i)
		}
		err = o.value(t.Elem(), element)
	}
	if err == nil {
		_, err = o.r.ReadToken()
	}
	return err
}

func (o *trimmer) entries(t reflect.Type, v reflect.Value) error {
	if _, err := o.r.Open(); err != nil {
		return err
	}
	return o.r.Members(func(key []byte) error {
		var entry reflect.Value
		if v.IsValid() && t.Key().Kind() == reflect.String && !writesText(t.Key()) {
			entry = v.MapIndex(reflect.ValueOf(string(key)).Convert(t.Key()))
		}
		return o.value(t.Elem(), entry)
	})
}

func (o *trimmer) fields(c *codec, v reflect.Value) error {
	start, err := o.r.Open()
	if err != nil {
		return err
	}
	members := memberList{end: start + 1}
	return o.r.Members(func(key []byte) (err error) {
		f, known := c.fields[string(key)]
		var value reflect.Value
		if known && v.IsValid() {
			value, _ = v.FieldByIndexErr(f.Index)
		}
		if known && !o.keepsNil && f.Type.Kind() == reflect.Pointer && o.r.PeekKind() == 'n' && leadsToNil(value) {
			err = o.r.SkipValue()
			members.drop(&o.edits, o.offset())
			return err
		}
		members.keep(&o.edits, o.data)
		if known {
			outer := o.inDate
			o.inDate = f.isDate()
			err = o.value(f.Type, value)
			o.inDate = outer
		} else {
			err = o.r.SkipValue()
		}
		members.end = o.offset()
		return err
	})
}

// leadsToNil is false for a pointer to a value that chose to be null.
func leadsToNil(v reflect.Value) bool {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	return !v.IsValid()
}

// cutToDate removes the clock from the next value, a time.Time. That leaves the date in its own zone.
func (o *trimmer) cutToDate() error {
	raw, err := o.r.Value()
	if clock := len(raw) - len(`""`) - len(time.DateOnly); clock > 0 {
		end := o.offset() - len(`"`)
		o.edits = append(o.edits, edit{start: end - clock, end: end})
	}
	return err
}
