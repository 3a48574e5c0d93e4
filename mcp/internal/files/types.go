package files

import (
	"bytes"
	"mime"
	"path"
	"strings"
)

// textTypes has the types of text files, by extension or by whole name. A host's own
// table differs from the next, and takes go.mod for audio and app.ts for video.
var textTypes = byName(map[string]string{
	"application/json":          ".json .ipynb",
	"image/svg+xml":             ".svg",
	"text/css":                  ".css",
	"text/csv":                  ".csv",
	"text/html":                 ".html .htm",
	"text/javascript":           ".js .mjs .cjs .jsx",
	"text/markdown":             ".md .markdown .mdx",
	"text/tab-separated-values": ".tsv",
	"text/x-c":                  ".c .h",
	"text/x-c++":                ".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .inl .ipp .tpp .ino",
	"text/x-csharp":             ".cs",
	"text/x-go":                 ".go",
	"text/x-java":               ".java",
	"text/x-kotlin":             ".kt .kts",
	"text/x-php":                ".php",
	"text/x-python":             ".py .pyi .pyw .pyx .pxd",
	"text/x-ruby":               ".rb",
	"text/x-rust":               ".rs",
	"text/x-shellscript":        ".sh .bash .zsh .ksh .csh .fish",
	"text/x-sql":                ".sql",
	"text/x-swift":              ".swift",
	"text/x-toml":               ".toml",
	"text/x-typescript":         ".ts .mts .cts .tsx",
	"text/xml":                  ".xml .xsd .xsl .xslt .csproj .xaml",
	"text/yaml":                 ".yaml .yml",
	"text/plain": `.txt .text .log .rst .adoc .org .tex .bib .cls .sty .po .pot .diff .patch
		.mod .sum .work .lock .ini .cfg .conf .env .properties .jsonc .json5 .jsonl .ndjson .service .spec .in .ac .am .m4
		.mk .cmake .gradle .sbt .bazel .bzl .nix .tf .tfvars .hcl .cue .rego .proto .thrift .graphql .gql .prisma
		.tmpl .tpl .gotmpl .j2 .hbs .erb .ejs .vue .svelte .astro .scss .sass .less .coffee
		.ada .adb .ads .asm .awk .bas .bat .cbl .cl .clj .cljs .cmd .cob .cr .cu .d .dart .el .elm .erl .ex .exs .f .f90 .fs .fsx
		.gd .glsl .gleam .groovy .hlsl .hrl .hs .hx .jl .l .lean .lisp .lua .m .ml .mli .mm .nim .pas .pl .pm .pp .ps1 .psm1
		.r .rake .rkt .s .sc .scala .scm .sed .sml .sol .sv .t .tcl .v .vala .vb .vhdl .vim .wat .wgsl .y .zig
		.capnp .cabal .cljc .cshtml .dtd .edn .fbs .for .f95 .frag .gemspec .gv .haml .inc .jsonnet .jsp .lhs .ll .man .pro .pug
		.qml .raku .rc .rq .sas .slim .sln .sls .sparql .ss .svh .texi .tsp .twig .typ .vbs .vert .xq
		makefile dockerfile containerfile gemfile rakefile justfile license readme .gitignore .gitattributes .dockerignore .editorconfig`,
})

func byName(byType map[string]string) map[string]string {
	types := map[string]string{}
	for mediaType, names := range byType {
		for name := range strings.FieldsSeq(names) {
			types[name] = mediaType
		}
	}
	return types
}

// TypeByName returns the media type that a file's name suggests, or "". Only for a
// name that is not known as text does it ask package mime.
func TypeByName(name string) string {
	key := path.Ext(name)
	if key == "" {
		key = path.Base(name)
	}
	if mediaType, ok := textTypes[strings.ToLower(key)]; ok {
		return mediaType
	}
	mediaType, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(name)), ";")
	return mediaType
}

// TypeOfText returns the media type of a file that has proved to be text.
func TypeOfText(name string) string {
	mediaType := TypeByName(name)
	if kind, _, _ := strings.Cut(mediaType, "/"); kind == "" || kind == "audio" || kind == "video" {
		return "text/plain"
	}
	return mediaType
}

// TypeOfBinary returns the media type of a file that is not Unicode text, or "". Text
// in an older encoding keeps its type.
func TypeOfBinary(name string, data []byte) string {
	mediaType := TypeByName(name)
	if strings.HasPrefix(mediaType, "text/") && bytes.IndexByte(data, 0) >= 0 {
		return "application/octet-stream"
	}
	return mediaType
}
