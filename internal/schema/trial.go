package schema

// A trial is a walk whose faults are weighed and not reported. The zero value is
// the walk that reports.
type trial struct {
	patience int // The faults after which it ends.
	depth    int // Of the value on trial.
	distance int // How unlike the schema the value is.

	// The first key whose value is not the one constant that the schema allows there.
	// Such a key usually says which alternative is meant. Failing that, it is the first
	// such key that is required and missing, and has no tagValue.
	tagKey, tagValue []byte
	tag              *node
}

// What each finding adds to a trial's distance. Faults further down add nothing.
const (
	wrongType   = 10_000
	wrongTag    = 1000
	nearFault   = 2  // In the value itself, or in one of its members or items.
	declaredKey = -3 // The schema knows a key of the value.
)

// weigh notes that a value has the wrong type, or is not in an enum.
func (t *trial) weigh(n *node, path []step, got []byte) {
	switch below := len(path) - t.depth; {
	case below == 0 && kindOf(got[0])&n.kinds == 0:
		t.distance += wrongType
	case below == 1 && len(n.enum) == 1 && path[t.depth].index < 0:
		if t.distance += wrongTag; t.tagValue == nil {
			t.tagKey, t.tagValue, t.tag = path[t.depth].key, got, n
		}
	}
}

// weighMissing notes that the value at path lacks a required key.
func (t *trial) weighMissing(p *property, path []step) {
	if t.patience > 1 && len(path) == t.depth && len(p.node.enum) == 1 && t.tag == nil {
		t.tagKey, t.tag = []byte(p.name), p.node
	}
}
