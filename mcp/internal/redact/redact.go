// Package redact takes what networks, databases and processes say out of the text of
// an error, and leaves the words of the program that wrapped it. Such text holds keys in
// URLs, the names of hosts, paths, and other users' rows.
package redact

import (
	"net/url"
	"regexp"
	"strings"
)

// The summaries that stand for an error's own text.
const (
	network  = "a network request failed"
	timeout  = "a network request timed out"
	address  = "an address is not valid"
	database = "a database operation failed"
	process  = "a command failed"
)

// Text returns the text of err with a summary in place of each such error in it.
func Text(err error) string {
	text := replaceWrapped(err.Error(), err)
	for _, f := range flattened {
		text = f.pattern.ReplaceAllString(text, f.summary)
	}
	return text
}

// replaceWrapped goes on below an error that it has replaced, since a program may also
// print a part of one.
func replaceWrapped(text string, err error) string {
	if summary := summaryOf(err); summary != "" && err.Error() != "" {
		text = strings.ReplaceAll(text, err.Error(), summary)
	}
	switch err := err.(type) { //nolint:errorlint // It looks at each error of the tree in turn.
	case *url.Error: // The program may repeat the URL, with a key in its query.
		if _, query, _ := strings.Cut(err.URL, "?"); query != "" {
			text = strings.ReplaceAll(text, "?"+query, "")
		}
		return replaceWrapped(text, err.Err)
	case interface{ Unwrap() error }:
		return replaceWrapped(text, err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			text = replaceWrapped(text, inner)
		}
	}
	return text
}

// flattened finds errors that have no type: those formatted with %v, and those that
// database/sql makes with fmt.Errorf. Each pattern has enough of the real shape that a
// program's own sentence does not match.
var flattened = []struct {
	summary string
	pattern *regexp.Regexp
}{
	// A row's value can hold anything, even a line break, so these run to the end of the text.
	{database, anyOf(`(?s:.*)`,
		untypedDatabaseStart, "failed to connect to `(?:user|host)=", "cannot parse `(?:postgres|\\w+=)", `can't scan into dest\[`, // pgx
		`pq: `, `mssql: `, `ORA-\d{5}: `, `Error \d{4} \(\w{5}\): `, `Error \d{4}: Duplicate entry `, // The last two are MySQL's.
		`constraint failed: (?s:.*) \(\d+\)`, `(?:UNIQUE|CHECK|NOT NULL|FOREIGN KEY) constraint failed`, `SQL logic error: `, // SQLite
		`unable to open database(?: file)?: `,
		`E11000 duplicate key`, `ERR unknown command `, `NOPERM User `,
	)},
	{database, anyOf("", `(?s:(?:ERROR|FATAL): .*\(SQLSTATE \w{5}\))`)},
	{address, anyOf(restOfClause, `parse \\?"[^"\n]*(?:@|\?[\w-]+=)[^"\n]*": `, `parse \\?"[^"\n]*": (?:invalid|missing|first path|net/url)`)},
	{network, anyOf(restOfClause,
		`(?:Get|Head|Post|Put|Patch|Delete|Options) \\?"https?://[^"\n]*": `, `[A-Z][a-z]+ \\?"[^"\s]*\?[\w-]+=[^"\n]*": `, // A url.Error.
		`[A-Z][a-z]+ \\?"[^"\n]*": unsupported protocol scheme`,
		`(?:dial|read|write) (?:(?:tcp|udp)[46]?(?:: lookup | \S+:\d+\b)|unix [/@])`, `lookup \S+(?: on \S+:\d+:|: no such host)`,
		`tls: failed to verify certificate: `, `x509: certificate `, `rpc error: code = `,
	)},
	{process, anyOf("", `exec: \\?"[^"\n]*": (?:executable file not found in \S+PATH%?|stat /[^:\n]*: [a-z ]+)`, `fork/exec [^:\n]*: [a-z/ ]+`)},
	{"$1: $2", anyOf("", `([a-z]+) (?:/|[A-Z]:\\)[^:\n]*: (no such file|permission denied|(?:is|not) a directory|file exists|`+
		`directory not empty|read-only file system|no space left|too many open files|The system cannot find|Access is denied)`)},
}

// restOfClause leaves the advice that a program adds after a semicolon.
const restOfClause = `(?:[^;\n]|;\S)*`

func anyOf(rest string, starts ...string) *regexp.Regexp {
	return regexp.MustCompile(`\b(?:` + strings.Join(starts, "|") + `)` + rest)
}
