package openapi

import (
	"cmp"
	"slices"
	"strings"
)

// A schema is a schema of any OpenAPI version, with its references followed and its
// allOf merged. Its fields are set by schemaReader.load, so that schemas can form
// cycles and only those in use are read.
type schema struct {
	parts []node // All of them apply. Nil once they are loaded.
	// build replaces the parts in a schema that is made from another.
	build  func() schema
	err    error
	effort *effort // Of loading it. Its copies share it.

	name                string // The last part of the reference that led to it.
	description         string
	media               string // Its contentMediaType.
	note                string // Follows the description, even one that replaces it.
	types               types
	nullable, binary    bool
	readOnly, writeOnly bool
	ofSubtype           bool // It is a field that only subtypes of its object have.
	dispensable         bool // Calls can do without it, so a broken reference within it takes any value.
	unknown             bool // It stands for a subtype that a mapping names and the document lacks.
	subtypes            []*extension
	enum                []value
	tags                []value // The values of a discriminator. They replace enum in a request.
	fallback            value   // The default.
	keywords            []keyword
	properties          []property
	required            []string
	items               *schema
	others              *schema // The schema of undeclared properties, if one is stated.
	closed              bool
	choices             [][]*schema // Each anyOf and oneOf.
	exclusive           []int       // The choices that are a oneOf of nothing but required lists.
}

type property struct {
	key    string
	schema *schema
}

// A listing is a list of properties, by its first, as a writer publishes it.
type listing struct {
	first  *property
	output bool
	limit  int
}

// property returns nil if s does not declare the key.
func (s *schema) property(key string) *schema {
	if i := slices.IndexFunc(s.properties, func(p property) bool { return p.key == key }); i >= 0 {
		return s.properties[i].schema
	}
	return nil
}

// setProperty leaves the old list as it is, since another schema may share it.
func (s *schema) setProperty(key string, to *schema) {
	s.properties = slices.Clone(s.properties)
	if i := slices.IndexFunc(s.properties, func(p property) bool { return p.key == key }); i >= 0 {
		s.properties[i].schema = to
	} else {
		s.properties = append(s.properties, property{key, to})
	}
}

// values returns all that s allows, or nil if it has no such list. A response may be of a
// subtype that the document does not know.
func (s *schema) values(output bool) []value {
	if s.tags != nil && !output {
		return s.tags
	}
	return s.enum
}

// An extension is what the subtypes of a schema add to it. They are published as one object,
// because clients refuse alternatives at the root, and each would repeat the base's fields.
type extension struct {
	tag      *schema // Of the discriminating property; nil if it stays as it is.
	fields   []property
	required []string // By any of them.
	open     bool     // A subtype takes undeclared properties, or its own are not known.
	err      error
}

func joinSentences(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + " " + second
}

// A keyword is a constraint that holds no schema, such as minimum.
type keyword struct {
	member
	applies types
}

func (s *schema) readType(part node) {
	var stated types
	written := part.get("type")
	for _, one := range append(written.list(), written) {
		if i := slices.Index(typeNames, strings.ToLower(one.text())); i >= 0 {
			stated |= 1 << i
		} else if one.isNull() && one != written {
			stated |= typeNull
		} else if one.text() == "file" {
			stated, s.binary = typeString, true
		}
	}
	common := s.types & stated
	if both := s.types | stated; common == 0 && both&typeInteger != 0 && both&typeNumber != 0 {
		common = typeInteger
	}
	s.types = cmp.Or(common, stated, s.types)
}

// distinct removes the repeats from a list, and keeps its order.
func distinct[T comparable](list []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(list, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
