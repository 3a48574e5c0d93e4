package schema

// A role says what a tag does.
type role int

const (
	describes role = iota
	narrows        // It can refuse a value.
	restricts      // It narrows, and a form enforces it without showing it.
	annotates      // Other libraries use its name too, so a value that does not suit is theirs.
)

type tag struct {
	name    string
	suits   kinds
	role    role
	element bool // On a list, it describes the elements.
}

const kindScalar = kindString | kindNumber | kindBoolean

// tags lists the struct tags in the order that they are published.
var tags = []tag{
	{"title", kindAny, describes, false},
	{"jsonschema", kindAny, describes, false},
	{"format", kindString | kindNumber, describes, true},
	{"contentEncoding", kindString, annotates, true},
	{"contentMediaType", kindString, annotates, true},
	{"minimum", kindNumber, narrows, true},
	{"maximum", kindNumber, narrows, true},
	{"exclusiveMinimum", kindNumber, restricts, true},
	{"exclusiveMaximum", kindNumber, restricts, true},
	{"multipleOf", kindNumber, restricts, true},
	{"minLength", kindString, narrows, true},
	{"maxLength", kindString, narrows, true},
	{"pattern", kindString, narrows, true},
	{"enum", kindScalar, narrows, true},
	{"const", kindScalar, restricts, true},
	{"minItems", kindArray, narrows, false},
	{"maxItems", kindArray, narrows, false},
	{"uniqueItems", kindArray, restricts, false},
	{"minProperties", kindObject, restricts, true},
	{"maxProperties", kindObject, restricts, true},
	{"default", kindAny, describes, false},
	{"examples", kindAny, annotates, true},
	{"deprecated", kindAny, annotates, false},
	{"readOnly", kindAny, annotates, false},
	{"writeOnly", kindAny, annotates, false},
	{"header", kindString | kindInteger | kindBoolean, describes, false},
}

func (t tag) keyword() string {
	switch t.name {
	case "jsonschema":
		return "description"
	case "header":
		return "x-mcp-header"
	}
	return t.name
}

func (t tag) canRefuse() bool { return t.role == narrows || t.role == restricts }

// limits returns the type whose values the tag bounds, if there is one.
func (t tag) limits() kinds {
	if !t.canRefuse() || t.suits == kindScalar {
		return 0
	}
	return t.suits
}

// inner returns the node of n's elements, if the tag describes those.
func (t tag) inner(n *node) *node {
	switch {
	case !t.element || n.written:
		return nil
	case n.items == nil && t.name == "format":
		return n.others
	}
	return n.items
}

// closeLoopholes keeps a type that decodes itself from reading a value in a form
// that its tags say nothing of, such as "-1" under a minimum.
func (n *node) closeLoopholes(limited kinds, untyped bool) {
	if n.numericText = limited&kindNumber != 0; n.numericText {
		limited |= kindString
	}
	if untyped {
		n.kinds &= limited | kindNull
	}
}
