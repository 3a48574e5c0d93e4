// Package uricase joins a server and those of its sources that know in which case they
// declare their URIs.
package uricase

import (
	"context"

	"github.com/tenon/tenon/internal/uritmpl"
)

// A Source is a source of resources that the server need not list to learn their case.
type Source interface {
	// OfferCase offers what is known without a request. early says that ctx has not passed
	// through middleware, so no rule may be asked.
	OfferCase(ctx context.Context, choice *uritmpl.Choice, early bool)
}

// A Learner is a Source that may know more once it has read its lists.
type Learner interface {
	// LearnCase is called for a URI that was not found.
	LearnCase(ctx context.Context, uri string)
}

// A fixedFinder is a Source in a package that cannot import this one. DeclaredURIs returns the
// URIs that it has which differ from uri at most in the case of the scheme and the host.
type fixedFinder interface{ DeclaredURIs(uri string) []string }

type fixedSource struct{ fixedFinder }

func (s fixedSource) OfferCase(_ context.Context, choice *uritmpl.Choice, _ bool) {
	for _, declared := range s.DeclaredURIs(choice.URI()) {
		choice.Fixed(declared)
	}
}

// Of returns what knows the case of a source of resources. That is a new [Listed] unless the
// source knows it itself.
func Of(src any) Source {
	switch src := src.(type) {
	case Source:
		return src
	case fixedFinder:
		return fixedSource{src}
	}
	return &Listed{reading: make(chan struct{}, 1)}
}

// IsSkillMethod reports whether a method is one of the skills extension that has a "uri" param.
func IsSkillMethod(method string) bool {
	return method == "skills/get" || method == "resources/directory/read"
}

type followedKey struct{}

// WithFollowed returns the context of a Find for a stream that follows a URI in some spelling.
func WithFollowed(ctx context.Context, spelling string) context.Context {
	return context.WithValue(ctx, followedKey{}, spelling)
}

// Followed returns the spelling of [WithFollowed], or "".
func Followed(ctx context.Context) string {
	spelling, _ := ctx.Value(followedKey{}).(string)
	return spelling
}
