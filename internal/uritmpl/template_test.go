package uritmpl_test

import (
	"maps"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/uritmpl"
)

type vars = map[string]string

func match(t *testing.T, template, uri string) vars {
	t.Helper()
	parsed, err := uritmpl.Parse(template)
	if err != nil {
		t.Fatalf("%s: %v", template, err)
	}
	got, ok := parsed.Match(uri)
	if ok != (got != nil) {
		t.Fatalf("%s: %v, %v", uri, got, ok)
	}
	return got
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		template, uri string
		want          vars // Nil for no match.
	}{
		{"x://fixed", "x://fixed", vars{}},
		{"x://fixed", "x://fixed/", nil},
		{"x://{id}", "x://a%2Fb%20%C3%A9+é", vars{"id": "a/b é+é"}},
		{"x://{id}", "x://a/b", nil},
		{"x://{id}", "x://", nil},
		{"x://{id}", "y://a", nil},
		{"x://{id}", "x://100%", nil},
		{"x://{id}.json", "x://a.b.json", vars{"id": "a.b"}},
		{"x://{id}.json", "x://a-json", nil},
		{"x://{a}/to/{b:3}", "x://1/to/2", vars{"a": "1", "b": "2"}},
		{"x://{a,b}", "x://1,2", vars{"a": "1", "b": "2"}},
		{"file:///{+path}", "file:///a/../b%20c", vars{"path": "a/../b c"}},
		{"x://a{/b,c}", "x://a/1", vars{"b": "1"}},
		{"x://a{/rest*}", "x://a/1/2/3", vars{"rest": "1/2/3"}},
		{"x://{name}{.ext}", "x://a.b.c", vars{"name": "a.b", "ext": "c"}},
		{"x://a{;x,y}", "x://a;y=2", vars{"y": "2"}},
		{"x://{a}{#part}", "x://1#2/3", vars{"a": "1", "part": "2/3"}},
		{"x://s{?q,n}", "x://s", vars{}},
		{"x://s{?q,n}", "x://s?n=&other=1&q=a%26b", vars{"q": "a&b", "n": ""}},
		{"x://s{?q}{&tag*}", "x://s?tag=1&q=a&tag=2", vars{"q": "a", "tag": "1,2"}},
		{"x://s?v={v}{&q}", "x://s?v=1&q=a", vars{"v": "1", "q": "a"}},
		{"file:///{+path}{?rev}", "file:///R&D/plan", vars{"path": "R&D/plan"}},
		{"file:///{+path}{?rev}", "file:///R&D/plan?rev=2", vars{"path": "R&D/plan", "rev": "2"}},
		{"x://{a}{b}{c}{d}/end", "x://" + strings.Repeat("a", 32<<10), nil},
	} {
		if got := match(t, c.template, c.uri); !maps.Equal(got, c.want) || (got == nil) != (c.want == nil) {
			t.Errorf("%s on %.60s: got %v, want %v", c.template, c.uri, got, c.want)
		}
	}
}

func TestAnyEscapedTextComesBack(t *testing.T) {
	rng, pieces := rand.New(rand.NewPCG(1, 2)), []rune("a/?#&=+%., é世\n")
	for range 300 {
		want, uri := vars{}, "x://A/to/B?c=C"
		for _, name := range []string{"c", "b", "a"} {
			for range 1 + rng.IntN(6) {
				want[name] += string(pieces[rng.IntN(len(pieces))])
			}
			uri = strings.Replace(uri, strings.ToUpper(name), strings.ReplaceAll(url.QueryEscape(want[name]), "+", "%20"), 1)
		}
		if got := match(t, "x://{a}/to{/b}{?c}", uri); !maps.Equal(got, want) {
			t.Fatalf("%s: got %q, want %q", uri, got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for _, template := range []string{"x://{a", "x://a}", "x://{}", "x://{a b}", "x://{!a}", "x://{{a}}"} {
		if _, err := uritmpl.Parse(template); err == nil {
			t.Errorf("%s passes", template)
		}
	}
	if parsed, err := uritmpl.Parse("x://{a}/to/{b}.c"); err != nil || parsed.Literals != len("x:///to/.c") {
		t.Errorf("got %+v, %v", parsed, err)
	}
}
