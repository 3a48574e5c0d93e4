package schema

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/tenon/tenon/internal/jsonx"
)

func (in *inference) object(t reflect.Type) (*node, error) {
	if t == in.root || reflect.PointerTo(t) == in.root {
		if err := checkExported(t); err != nil {
			return nil, err
		}
	}
	if in.use != Output {
		if err := checkEmbedded(t); err != nil {
			return nil, err
		}
	}
	n := typed("object")
	n.closed, n.goSize = in.use != Output, int(t.Size())
	for _, f := range fieldsOf(t) {
		if err := in.addField(n, f); err != nil {
			return nil, f.blame(err)
		}
	}
	return n, nil
}

func (in *inference) addField(parent *node, f field) error {
	if err := checkField(f, in.use); err != nil {
		return err
	}
	n, err := in.node(f.Type)
	if err != nil {
		return err
	}
	if pattern := in.types.quotedPattern(f); pattern != "" {
		n = typed("string")
		n.setText("pattern", pattern)
	}
	narrowed, err := in.types.applyTags(n, f, in.use)
	if err != nil {
		return err
	}
	in.narrowed = in.narrowed || narrowed
	if in.use == Form {
		if err := checkFormField(publisher{in.use}.publish(n, nil)); err != nil {
			return err
		}
	}
	fallback, i := n.keyword("default"), len(parent.properties)
	required, err := isRequired(f, n, in.use)
	if err != nil {
		return err
	}
	if in.use == Input && claims(f.Tag, "nullable") && !n.allowsNull() {
		return errors.New("tag nullable: it is not read; use mcp.Optional for a field that takes null")
	}
	noNull := !required && in.use != Output && !n.written && !n.nullable && (fallback != nil && n.ownForm || refusesNull(f.Type))
	parent.addProperty(property{name: f.key, node: n, required: required, lenient: true, noNull: noNull})
	if fallback != nil {
		in.defaults = append(in.defaults, func() error {
			err := parent.properties[i].setDefault(fallback)
			if err == nil && in.use != Output {
				err = in.types.canHold(f, parent.properties[i].fallback.value)
			}
			if err != nil {
				return f.blame(fmt.Errorf("tag default: %w", err))
			}
			return nil
		})
	}
	return nil
}

// canHold reports why a value cannot be decoded into the field.
func (reg *registry) canHold(f field, value []byte) error {
	if reg.quotedPattern(f) != "" {
		text, _ := jsonx.String(value)
		value = []byte(text)
	}
	return reg.Unmarshal(value, reflect.New(f.Type).Interface())
}

// refusesNull reports whether a type decodes itself, and takes null for a mistake.
func refusesNull(t reflect.Type) bool {
	return readsJSON(t) && Unmarshal([]byte("null"), reflect.New(t).Interface()) != nil
}
