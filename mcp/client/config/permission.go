package config

// readTools reads version 1's "tools" of a file or an agent.
func readTools(r *expander, owner Value) (list []statement) {
	if tools := owner.Get("tools"); tools.kind() == '{' {
		for _, v := range tools.children() {
			list = append(list, newStatement(r, v.key(), "*", v))
		}
	}
	return list
}

// readPermission reads version 1's "permission".
func readPermission(r *expander, owner Value) (list []statement) {
	permission := owner.Get("permission")
	if permission.kind() == '"' {
		return []statement{newStatement(r, "*", "*", permission)}
	}
	for _, v := range r.object(permission) {
		if v.kind() != '{' {
			list = append(list, newStatement(r, v.key(), "*", v))
			continue
		}
		for _, narrow := range v.children() {
			list = append(list, newStatement(r, v.key(), narrow.key(), narrow))
		}
	}
	return list
}

// readPermissions reads version 2's "permissions".
func readPermissions(r *expander, owner Value) (list []statement) {
	permissions := owner.Get("permissions")
	for _, v := range permissions.children() {
		if permissions.kind() == '[' {
			list = append(list, readStatement(r, v))
		} else if denies(v) && v.kind() != '[' && v.key() != "deny" { // Claude Code's object has lists of names.
			r.fail(v, cannotEnforce)
		}
	}
	if permissions.kind() == '"' && denies(permissions) {
		r.fail(permissions, "want a list")
	}
	return list
}

func readStatement(r *expander, v Value) statement {
	action, resource, effect := v.Get("action"), v.Get("resource"), v.Get("effect")
	if action.kind() != '"' || resource.kind() != '"' || effect.kind() != '"' {
		r.fail(v, `want "action", "resource" and "effect", each a string`)
		return statement{effect: allow}
	}
	return statement{v, r.fill(action, r.text(action), false), r.text(resource), effectOf(r, effect)}
}

func effectOf(r *expander, v Value) effect {
	switch v.kind() {
	case 't', 'n':
		return allow
	case 'f':
		return deny
	case '"':
		return map[string]effect{"allow": allow, "ask": allow, "deny": deny}[r.text(v)]
	}
	return unclear
}

func newStatement(r *expander, action, resource string, effect Value) statement {
	return statement{effect, r.fill(effect, action, false), resource, effectOf(r, effect)}
}
