package openapi

import "cmp"

// A lineage knows which schemas of a document extend which.
type lineage struct {
	doc       *document
	names     map[node]string
	byName    map[string]node
	includers map[node][]node // The schemas that include each, with $ref or allOf.
	linked    map[node]bool
}

func newLineage(doc *document) *lineage {
	l := &lineage{
		doc: doc, names: map[node]string{}, byName: map[string]node{},
		includers: map[node][]node{}, linked: map[node]bool{},
	}
	sections := append([]node{doc.root.get("components").get("schemas"), doc.root.get("definitions")}, doc.components...)
	for _, section := range sections {
		section, _ = doc.resolve(section) // What cannot be read names no schema.
		for name, written := range section.members() {
			n, _ := doc.unwrap(written)
			if l.byName[name].exists() {
				continue
			}
			if l.byName[name] = n; l.names[n] == "" || n == written { // Its own name beats another for it.
				l.names[n] = name
			}
			l.link(n)
		}
	}
	for _, discriminator := range doc.discriminators {
		for _, target := range l.mapping(discriminator) {
			l.link(target.node)
		}
	}
	return l
}

func (l *lineage) link(n node) {
	if !n.isObject() || l.linked[n] {
		return
	}
	l.linked[n] = true
	for _, included := range l.doc.includes(n) {
		l.includers[included] = append(l.includers[included], n)
		l.link(included)
	}
}

// A mapped schema is one that a discriminator gives a value.
type mapped struct {
	node  // Absent if it cannot be found. The API may still know the value.
	value string
	err   error // Why its file cannot be read, in a document that is split.
}

func (l *lineage) mapping(discriminator node) (list []mapped) {
	for value, target := range discriminator.get("mapping").members() {
		one := l.named(discriminator, target)
		one.value = value
		list = append(list, one)
	}
	return list
}

// named returns the schema that a discriminator means by a name or a reference. Authors
// also write a reference as it would be once the files are joined, so the document is tried too.
func (l *lineage) named(discriminator, target node) mapped {
	if n, ok := l.byName[target.text()]; ok || target.text() == "" {
		return mapped{node: n}
	}
	n, err := l.doc.find(reference{cmp.Or(l.doc.scopes[discriminator], l.doc.entry), target.text()})
	if err != nil {
		n, _ = l.doc.find(reference{l.doc.entry, target.text()})
	}
	if !n.exists() && target.file() != "" && namesFile(target.text()) {
		return mapped{err: target.errorf("the mapping to %q %w", target.text(), err)}
	}
	n, _ = l.doc.unwrap(n)
	return mapped{node: n}
}

// valuesBelow returns the values of a schema and its subtypes where no mapping gives any.
func (l *lineage) valuesBelow(n node) (values []string) {
	seen := map[node]bool{n: true}
	for list := []node{n}; len(list) > 0; list = list[1:] {
		if v := cmp.Or(extensionValue(list[0]), l.names[list[0]]); v != "" {
			values = append(values, v)
		}
		for _, subtype := range l.includers[list[0]] {
			if !seen[subtype] {
				seen[subtype], list = true, append(list, subtype)
			}
		}
	}
	return values
}

// extensionValue reads the extensions with which AutoRest and OpenAPI Generator replace a schema's name.
func extensionValue(n node) string {
	return cmp.Or(n.get("x-ms-discriminator-value").text(), n.get("x-discriminator-value").text())
}
