package uritmpl_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/uritmpl"
)

func TestFold(t *testing.T) {
	for uri, want := range map[string]string{
		"DOCS://Handbook/Intro?Q#F": "docs://handbook/Intro?Q#F", "X://Ann:Pw@HOST:80": "x://Ann:Pw@host:80", "X://H?Q": "x://h?Q",
		"MAILTO:Ann@Example.com": "mailto:Ann@Example.com", "URN:ISBN:X": "urn:ISBN:X", "FILE:///C:/A": "file:///C:/A",
		"x://%48%C3%89É%2FA/%48": "x://h%C3%89É%2Fa/%48", "x://[FE80::A]": "x://[fe80::a]", "A/B:C": "A/B:C", "A": "A", "X://5%": "x://5%",
	} {
		if got := uritmpl.Fold(uri); got != want {
			t.Errorf("%s is %s, want %s", uri, got, want)
		}
	}
}

func TestRecase(t *testing.T) {
	for _, tc := range [][3]string{
		{"docs://Book/{page}", "DOCS://bOOK/A%20b", "docs://Book/A%20b"},
		{"docs://Book{/page}", "docs://book/A", "docs://Book/A"},
		{"docs://Book{?q}", "docs://book{?q}", "docs://Book{?q}"},
		{"docs://Book/Part/{page}", "docs://book/part/1", "docs://book/part/1"},
		{"users://{name}", "USERS://Bob", "users://Bob"},
		{"s://{tenant}.Example/x", "S://Acme.EXAMPLE.example/x", "s://Acme.EXAMPLE.Example/x"},
		{"s://{a}X{b}", "s://1x2X3", "s://1x2X3"},
		{"s://{a}X{b}", "s://xxB", "s://xXB"},
		{"s://Ann@Host/{x}", "s://Ann@host/1", "s://Ann@Host/1"},
		{"s://Ann@Host/{x}", "s://ann@host/1", "s://ann@host/1"},
		{"s://{user}@Host", "s://Ann@host", "s://Ann@Host"},
		{"s://{+path}.MD", "S://a/b.md", "S://a/b.md"},
		{"s://Top{+path}", "S://topA/B", "s://TopA/B"},
		{"{scheme}://Host/x", "Ab://host/x", "Ab://Host/x"},
		{"urn:Isbn:{n}", "URN:Isbn:X", "urn:Isbn:X"},
		{"urn:Isbn:{n}", "urn:isbn:X", "urn:isbn:X"},
	} {
		template, err := uritmpl.Parse(tc[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := uritmpl.Choose(tc[1], func(c *uritmpl.Choice) { c.Template(template) }); got != tc[2] {
			t.Errorf("%s spells %s as %s, want %s", tc[0], tc[1], got, tc[2])
		}
	}
}

func FuzzRecaseChangesOnlyCase(f *testing.F) {
	f.Add("s://{a}X%41{b}.Y/{c}", "S://1xa%42.y/C")
	f.Add("S://A@B{+c}", "s://A@b%")
	f.Fuzz(func(t *testing.T, declared, uri string) {
		recased, _ := uritmpl.HeadOf(declared).Recase(uri)
		var listed uritmpl.Listed
		listed.Add(declared, nil)
		if chosen := uritmpl.Choose(uri, listed.Offer); !strings.EqualFold(uritmpl.Decode(chosen), uritmpl.Decode(uri)) {
			t.Errorf("a list with %q spells %q as %q", declared, uri, chosen)
		}
		if !strings.EqualFold(uritmpl.Decode(recased), uritmpl.Decode(uri)) || uritmpl.Key(recased) != uritmpl.Key(uri) {
			t.Errorf("%q spells %q as %q", declared, uri, recased)
		}
	})
}
