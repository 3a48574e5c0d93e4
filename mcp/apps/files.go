package apps

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPageBytes = 8 << 20

var errTooLarge = fmt.Errorf("the page with its files is over the limit of %d MiB", maxPageBytes>>20)

// An inliner finds and reads the files that one page refers to.
type inliner struct {
	fsys fs.FS // Nil if the view has only HTML.
	csp  CSP
	page string
	base *url.URL // Set by a base element that names another site.

	lenientCSS bool

	bytesRead    int // A file counts each time that it is read.
	usesDataURLs bool
}

// parseReference reads a URL as it is written in the file named from.
func (in *inliner) parseReference(from, ref string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(ref))
	if err != nil {
		return nil, errors.Unwrap(err) // The caller names the reference.
	}
	if in.base != nil && from == in.page {
		u = in.base.ResolveReference(u)
	}
	return u, nil
}

// locate returns the path in FS that a reference in the file named from stands for. It
// returns "" for a reference that stays as it is.
func (in *inliner) locate(from, ref string) (string, error) {
	if ref = strings.TrimSpace(ref); ref == "" || ref[0] == '#' {
		return "", nil
	}
	if hasScheme(ref, "data") {
		in.usesDataURLs = true
		return "", nil
	}
	u, err := in.parseReference(from, ref)
	switch {
	case err != nil:
		return "", err
	case u.Scheme == "about":
		return "", nil
	case !isLocal(u):
		return "", requireDeclared(u, "Resources", in.csp.Resources)
	case in.fsys == nil:
		return "", errors.New("the view has no FS to read it from")
	case path.IsAbs(u.Path):
		from = in.page
	}
	name := path.Join(path.Dir(from), u.Path)
	if !fs.ValidPath(name) {
		return "", errors.New("it is outside FS")
	}
	return name, nil
}

func isLocal(u *url.URL) bool { return u.Scheme == "" && u.Host == "" }

func hasScheme(address, scheme string) bool {
	written, _, ok := strings.Cut(address, ":")
	return ok && strings.EqualFold(written, scheme)
}

// read counts a file against the page's limit, which also ends a sheet that imports
// others many times over.
func (in *inliner) read(name string) ([]byte, error) {
	data, err := readFile(in.fsys, name)
	if in.bytesRead += len(data); in.bytesRead > maxPageBytes {
		return nil, errTooLarge
	}
	return data, err
}

func (in *inliner) readText(name string) (string, error) {
	data, err := in.read(name)
	if err != nil {
		return "", err
	}
	return decodeText(name, data)
}

// unsniffedTypes are those that http.DetectContentType does not know. The system's table
// is not used, so that every replica builds the same page.
var unsniffedTypes = map[string]string{".svg": "image/svg+xml", ".avif": "image/avif", ".vtt": "text/vtt"}

// dataURL returns a reference to a file as a data: URL, and any other as it is.
func (in *inliner) dataURL(from, ref string) (string, error) {
	name, err := in.locate(from, ref)
	if name == "" {
		return ref, inReference(ref, err)
	}
	data, err := in.read(name)
	if err != nil {
		return "", inReference(ref, err)
	}
	mediaType, ok := unsniffedTypes[strings.ToLower(path.Ext(name))]
	if !ok {
		mediaType, _, _ = strings.Cut(http.DetectContentType(data), ";")
	}
	in.usesDataURLs = true
	inlined := "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data)
	if _, fragment, ok := strings.Cut(strings.TrimSpace(ref), "#"); ok {
		inlined += "#" + fragment
	}
	return inlined, nil
}

// inReference names the reference that an error is about. err may be nil.
func inReference(ref string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.200q: %w", ref, err)
}

func readFile(fsys fs.FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxPageBytes+1))
	if len(data) > maxPageBytes {
		return nil, errTooLarge
	}
	return data, err
}

func readText(fsys fs.FS, name string) (string, error) {
	data, err := readFile(fsys, name)
	if err != nil {
		return "", err
	}
	return decodeText(name, data)
}

func decodeText(name string, data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) {
		return "", fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", name)
	}
	return string(text), nil
}

// withPageHint helps with an embed.FS, whose paths start with the embedded folder.
func withPageHint(fsys fs.FS, err error) error {
	for _, pattern := range []string{"*.html", "*/*.html", "*/*/*.html"} {
		if pages, _ := fs.Glob(fsys, pattern); len(pages) > 0 {
			return fmt.Errorf("%w; set Page to its path in FS, such as %q", err, pages[0])
		}
	}
	return err
}
