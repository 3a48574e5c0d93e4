package gateway

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A rule that hides a SKILL.md hides its folder. The upstream must have that SKILL.md,
// since a rule that lists what is allowed also refuses those that do not exist.

const (
	skillScheme = "skill"
	// maxSkillDepth bounds the folders of one URI that may be skills.
	maxSkillDepth = 32
)

var errInHiddenSkill = fmt.Errorf("%w", mcp.ErrNotFound)

// allows is [remote.allows], and also refuses what is in a hidden skill that the upstream lists.
func (u *upstream) allows(ctx context.Context, kind mcp.Kind, name string) bool {
	if !u.remote.allows(ctx, kind, name) {
		return false
	}
	return kind != mcp.KindResource || !slices.ContainsFunc(u.refusedSkills(ctx, name), func(main string) bool {
		c := u.pool.existingConn(ctx) // With none, nothing is served before isInHiddenSkill is asked.
		return c != nil && c.catalog.mayList(ctx, main)
	})
}

// isInHiddenSkill is for a URI that is known to be u's. So it can ask u about a skill that is not listed.
func (u *upstream) isInHiddenSkill(ctx context.Context, uri string) bool {
	return slices.ContainsFunc(u.refusedSkills(ctx, uri), func(main string) bool {
		c := u.pool.existingConn(ctx)
		return c == nil || c.catalog.mayList(ctx, main) || !c.catalog.isInListedSkill(uri) && u.mayHaveSkill(ctx, main)
	})
}

// refusedSkills returns each SKILL.md that would hold a URI, and that a rule refuses.
func (u *upstream) refusedSkills(ctx context.Context, uri string) []string {
	if !u.opts.hasRules() || schemeOf(uri) != skillScheme && !u.hasSkills() {
		return nil
	}
	return slices.DeleteFunc(skillsAbove(uri), func(main string) bool {
		return u.remote.allows(ctx, mcp.KindResource, main) && u.showsResource(ctx, main)
	})
}

func (u *upstream) hasSkills() bool {
	return u.health.current().Server.Capabilities.Extensions[extensionSkills] != nil
}

// mayHaveSkill is false only if the upstream says that it has no such skill, or has no skills.
func (u *upstream) mayHaveSkill(ctx context.Context, main string) bool {
	if !u.hasSkills() {
		return false
	}
	_, cl, err := u.client(ctx)
	if err == nil {
		asking, stop := context.WithTimeout(ctx, u.opts.ListTimeout)
		defer stop()
		err = cl.Call(asking, methodGetSkill, map[string]string{"uri": main}, new(protocol.OpenResult), &client.CallOptions{Capabilities: u.capabilities(requestOf(ctx))})
	}
	return !refusedWith(err, jsonrpc.CodeInvalidParams) && !refusedWith(err, protocol.CodeResourceNotFound) && !refusedWith(err, jsonrpc.CodeMethodNotFound)
}

// mayList reports whether a SKILL.md is listed, or a list that could have it cannot be read.
func (c *catalog) mayList(ctx context.Context, main string) bool {
	skills, err := c.skills.survey(ctx, func(x *index[skill]) bool { return x.get(main) != nil })
	listed := err != nil || skills.get(main) != nil
	if listed || schemeOf(main) != skillScheme {
		return listed
	}
	fixed, err := c.resources.survey(ctx, func(x *index[protocol.Resource]) bool { return listedAt(x, main) != nil })
	return err != nil || listedAt(fixed, main) != nil
}

func (c *catalog) isInListedSkill(uri string) bool {
	return slices.ContainsFunc(skillsAbove(uri), func(main string) bool { return c.skills.known().get(main) != nil })
}

// skillsAbove returns the URI that a SKILL.md would have in each folder of a URI, and in the URI
// itself. An upstream may decode a URI, so they are spelled as sent, decoded and encoded again.
func skillsAbove(uri string) (mains []string) {
	scheme, rest, ok := strings.Cut(uri, "://")
	if !ok {
		return nil
	}
	decoded := uritmpl.Decode(rest)
	for _, spelling := range slices.Compact([]string{rest, decoded, (&url.URL{Path: decoded}).EscapedPath()}) {
		folder, segments := scheme+"://", strings.SplitN(spelling, "/", maxSkillDepth+1)
		for _, segment := range segments[:min(len(segments), maxSkillDepth)] {
			if folder += segment + "/"; segment != "" && segment != "SKILL.md" {
				mains = append(mains, folder+"SKILL.md")
			}
		}
	}
	slices.Sort(mains)
	return slices.Compact(mains)
}
