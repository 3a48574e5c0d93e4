package schema

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
)

// isRequired reports whether a field's key must be there. n is the field's node.
func isRequired(f field, n *node, use Use) (bool, error) {
	hasDefault := n.keyword("default") != nil
	byType := f.Type.Kind() != reflect.Pointer && !isOptional(f.Type) && !f.indirect && !f.has("omitempty") && !f.has("omitzero") && !hasDefault
	text, tagged := f.Tag.Lookup("required")
	required, err := strconv.ParseBool(text)
	switch {
	case use == Output: // No tag can make the encoder write a key that it omits.
		return byType && (err != nil || required), nil
	case !tagged && byType && claims(f.Tag, "optional"):
		return false, errors.New(`tag optional: it is not read; write required:"false"`)
	case !tagged:
		return byType, nil
	case err != nil:
		return false, fmt.Errorf("tag required: %q is not true or false", text)
	case required && hasDefault && use == Input: // A form shows its default.
		return false, errors.New("tag required: the field's default would never be used; remove one of the two")
	}
	return required, nil
}

// claims reports whether a tag that is a flag is there, and is not false.
func claims(tag reflect.StructTag, name string) bool {
	text, ok := tag.Lookup(name)
	return ok && text != "false"
}
