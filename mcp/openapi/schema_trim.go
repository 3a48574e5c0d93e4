package openapi

import "slices"

// without returns s with no trace of some properties, in itself or in its alternatives.
func (r *schemaReader) without(s *schema, dropped func(key string) bool) *schema {
	copies := map[*schema]*schema{}
	var trim func(*schema) *schema
	trim = func(s *schema) *schema {
		if copies[s] != nil {
			return copies[s]
		}
		out := new(*r.load(s))
		copies[s] = out
		out.properties = slices.DeleteFunc(slices.Clone(s.properties), func(p property) bool { return dropped(p.key) })
		out.required = slices.DeleteFunc(slices.Clone(s.required), dropped)
		out.choices = mapChoices(s, trim)
		return out
	}
	// A copy would not be recognised where s recurs within itself.
	for _, one := range r.alternatives(s) {
		if slices.ContainsFunc(one.required, dropped) || slices.ContainsFunc(one.properties, func(p property) bool { return dropped(p.key) }) {
			return trim(s)
		}
	}
	return s
}

// alternatives returns s, its alternatives, and theirs.
func (r *schemaReader) alternatives(s *schema) []*schema {
	all, seen := []*schema{s}, map[*schema]bool{s: true}
	for i := 0; i < len(all); i++ {
		for _, alternative := range slices.Concat(r.load(all[i]).choices...) {
			if !seen[alternative] {
				seen[alternative] = true
				all = append(all, alternative)
			}
		}
	}
	return all
}

// requiredKeys returns the properties that s, or one of its alternatives or subtypes, requires.
func (r *schemaReader) requiredKeys(s *schema) []string {
	var keys []string
	for _, one := range r.alternatives(s) {
		keys = append(keys, one.required...)
		for _, x := range one.subtypes {
			keys = append(keys, x.required...)
		}
	}
	return keys
}

// mapChoices returns the choices of s with each alternative replaced.
func mapChoices(s *schema, replace func(*schema) *schema) [][]*schema {
	var choices [][]*schema
	for _, choice := range s.choices {
		replaced := make([]*schema, len(choice))
		for i, alternative := range choice {
			replaced[i] = replace(alternative)
		}
		choices = append(choices, replaced)
	}
	return choices
}
