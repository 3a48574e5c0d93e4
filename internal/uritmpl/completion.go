package uritmpl

import (
	"maps"

	"github.com/tenon/tenon/protocol"
)

// WithoutHidden returns at most limit completions of the variable name, leaving out each
// value that makes a hidden URI. filled holds the other variables. A value is not checked
// while the URI lacks one of them.
func (t *Template) WithoutHidden(all protocol.Completion, name string, filled map[string]string, limit int, hidden func(uri string) (bool, error)) (protocol.Completion, error) {
	if !t.has(name) { // A completer need not look at the name.
		return protocol.Completion{}, nil
	}
	vars := map[string]string{}
	maps.Copy(vars, filled)
	shown := all
	shown.Values, shown.Total = nil, nil // A total may count hidden ones.
	shown.HasMore = all.HasMore || all.Total != nil && *all.Total > len(all.Values)
	for _, value := range all.Values {
		vars[name] = value
		if uri, complete := t.expand(vars); complete {
			if hide, err := hidden(uri); err != nil {
				return shown, err
			} else if hide {
				continue
			}
		}
		if len(shown.Values) == limit {
			shown.HasMore = true
			break
		}
		shown.Values = append(shown.Values, value)
	}
	if all.Total != nil && !shown.HasMore {
		shown.Total = new(len(shown.Values))
	}
	return shown, nil
}
