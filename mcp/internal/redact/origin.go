package redact

import (
	"errors"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// summaryOf returns what stands for the text of this one error, or "" if the text stays.
// A driver's types are known by their methods or their package, so that none is linked.
func summaryOf(err error) string {
	if err == nil || slices.Contains(nothingFound, err.Error()) {
		return ""
	}
	switch err := err.(type) { //nolint:errorlint // The caller walks the tree.
	case *url.Error:
		if err.Op == "parse" {
			return address
		}
	case *net.AddrError, *net.ParseError, url.EscapeError, url.InvalidHostError:
		return address
	case *fs.PathError:
		return fileSummary(err.Op, err.Err, err.Path)
	case *os.LinkError:
		return fileSummary(err.Op, err.Err, err.Old, err.New)
	case interface{ SQLState() string }, interface{ SQLErrorNumber() int32 }, interface{ RedisError() }:
		return database
	}
	if inner := errors.Unwrap(err); untypedDatabase.MatchString(err.Error()) && (inner == nil || !untypedDatabase.MatchString(inner.Error())) {
		return database
	}
	t := reflect.TypeOf(err)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch pkg := t.PkgPath(); {
	case pkg == "os/exec":
		return process
	case isOwn(pkg):
	case databasePackage.MatchString(pkg):
		return database
	case networkPackage.MatchString(pkg):
		if timed, ok := err.(interface{ Timeout() bool }); ok && timed.Timeout() {
			return timeout
		}
		return network
	}
	return ""
}

// fileSummary keeps the cause, and leaves out where things are on the server. A relative
// path stays: it is usually the client's own, as with an os.Root.
func fileSummary(op string, cause error, paths ...string) string {
	if op == "fork/exec" || op == "chdir" {
		return process
	}
	for _, path := range paths {
		if filepath.IsAbs(path) && cause != nil {
			return op + ": " + cause.Error()
		}
	}
	return ""
}

// nothingFound has the fixed texts by which drivers say that a lookup had no result.
var nothingFound = []string{"no rows in result set", "redis: nil", "redis nil message", "valkey nil message"}

var (
	// untypedDatabase starts the errors that database/sql and drivers make with fmt.Errorf.
	untypedDatabase = regexp.MustCompile(`^(?:` + untypedDatabaseStart + `)`)
	databasePackage = regexp.MustCompile(`sql|cql|redis|rueidis|valkey|mongo|memcache|clickhouse|duckdb|snowflakedb|neo4j|` +
		`\b(?:pg|pgx|pgconn|pgdriver|pq|godror|go-ora|spanner|bigquery|elastic|opensearch|etcd)\b`)
	networkPackage = regexp.MustCompile(`^(?:net|net/(?:http|rpc|textproto|url)|crypto/(?:tls|x509))$|^golang\.org/x/(?:net|oauth2|crypto/ssh)\b|` +
		`\b(?:grpc|websocket|amqp\d*|kafka|sarama|nats|ldap|smithy-go|aws-sdk-go|googleapis?|azcore|minio)\b`)
)

// isOwn reports whether a package is the program's, whose errors are its own words
// whatever the package is called.
func isOwn(pkg string) bool { return strings.HasPrefix(pkg+"/", mainModule()+"/") }

var mainModule = sync.OnceValue(func() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Path
	}
	return ""
})

const untypedDatabaseStart = `sql: (?:Scan error on column|converting argument) |failed to encode args\[|cannot scan redis\.result |` +
	`missing "=" after ".*" in connection info string`

// FromElsewhere reports whether err, or an error that it wraps, is that of a network or
// a process.
func FromElsewhere(err error) bool {
	for ; err != nil; err = errors.Unwrap(err) {
		if summary := summaryOf(err); summary == network || summary == process {
			return true
		}
	}
	return false
}
