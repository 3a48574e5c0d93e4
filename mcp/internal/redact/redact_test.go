package redact_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/redis/go-redis/v9"
	"golang.org/x/oauth2"

	"github.com/tenon/tenon/mcp/internal/redact"
)

type driverError string

func (e driverError) Error() string  { return string(e) }
func (driverError) SQLState() string { return "23505" }

// A storeError is a program's own type around a driver's.
type storeError struct{ cause error }

func (e storeError) Error() string { return "the store said: " + e.cause.Error() + "; try later" }
func (e storeError) Unwrap() error { return e.cause }

func TestText(t *testing.T) {
	const secretURL = "https://api.internal/v1?key=SECRET"
	refused := &net.OpError{Op: "dial", Net: "tcp", Addr: &net.TCPAddr{IP: net.IPv4(10, 0, 0, 7), Port: 443}, Err: errors.New("connection refused")}
	get := &url.Error{Op: "Get", URL: secretURL, Err: refused}
	row := driverError("Key (email)=(bob@example.com) already exists")
	_, badDSN := url.Parse(fmt.Sprintf("postgres://app:SECRET@db:%s/x", "port"))
	_, noCommand := exec.LookPath("no-such-program-SECRET")
	_, noFile := os.Open(filepath.Join(t.TempDir(), "SECRET"))
	for _, tt := range []struct {
		err  error
		want string
	}{
		{get, "a network request failed"},
		{fmt.Errorf("loading the weather: %w (try Oslo)", get), "loading the weather: a network request failed (try Oslo)"},
		{fmt.Errorf("fetching %s: %w", secretURL, get), "fetching https://api.internal/v1: a network request failed"},
		{fmt.Errorf("loading: %w", refused), "loading: a network request failed"},
		{&url.Error{Op: "Post", URL: secretURL, Err: context.DeadlineExceeded}, "a network request timed out"},
		{&net.DNSError{Err: "no such host", Name: "db.internal"}, "a network request failed"},
		{x509.HostnameError{Certificate: &x509.Certificate{}, Host: "db.internal"}, "a network request failed"},
		{&oauth2.RetrieveError{ErrorCode: "invalid_client", ErrorDescription: "SECRET"}, "a network request failed"},
		{fmt.Errorf("settings: %w", badDSN), "settings: an address is not valid"},
		{fmt.Errorf("saving: %w", row), "saving: a database operation failed"},
		{fmt.Errorf("saving: %w", storeError{row}), "saving: the store said: a database operation failed; try later"},
		{fmt.Errorf("cache: %w", redis.TxFailedErr), "cache: a database operation failed"},
		{fmt.Errorf("%w; try later", fmt.Errorf("sql: Scan error on column index 0: %w", errors.New("bob"))), "a database operation failed; try later"},
		{fmt.Errorf("%w; try later", errors.New(`missing "=" after "SECRET" in connection info string`)), "a database operation failed; try later"},
		{fmt.Errorf("cart: %w", redis.NewMapStringStringResult(map[string]string{"n": "SECRET"}, nil).Scan(&struct {
			N int `redis:"n"`
		}{})), "cart: a database operation failed"},
		{errors.Join(row, errors.New("mine"), get), "a database operation failed\nmine\na network request failed"},
		{fmt.Errorf("converting: %w", noCommand), "converting: a command failed"},
		{&fs.PathError{Op: "fork/exec", Path: "bin/SECRET", Err: fs.ErrPermission}, "a command failed"},
		{fmt.Errorf("report: %w", noFile), "report: open: " + errors.Unwrap(noFile).Error()},
	} {
		if got := redact.Text(tt.err); got != tt.want {
			t.Errorf("%q became %q, want %q", tt.err, got, tt.want)
		}
	}

	for text, want := range map[string]string{
		get.Error() + "\nmine":                                                                                                        "a network request failed\nmine",
		"pq: invalid input \"bob\nSECRET\"":                                                                                           "a database operation failed",
		"ERROR: invalid input \"bob\nSECRET\" (SQLSTATE 22P02); mine":                                                                 "a database operation failed; mine",
		"constraint failed: owned by SECRET (1811)":                                                                                   "a database operation failed",
		"cannot parse `postgres://app:xxxxx@db.internal/x?sslmode=no`: sslmode is invalid":                                            "a database operation failed",
		`failed to encode args[0]: unable to encode struct{Token:"SECRET"}`:                                                           "a database operation failed",
		get.Error() + "; try a smaller range":                                                                                         "a network request failed; try a smaller range",
		`Get "api.internal/v1?key=SECRET": unsupported protocol scheme ""`:                                                            "a network request failed",
		`Get "api.internal/botSECRET/x": unsupported protocol scheme ""`:                                                              "a network request failed",
		"unable to open database file: unable to open database: /srv/SECRET.db (14)":                                                  "a database operation failed",
		`Propfind "https://dav.internal/?key=SECRET": EOF`:                                                                            "a network request failed",
		"dial tcp: lookup db.internal: no such host":                                                                                  "a network request failed",
		"read tcp 10.0.0.1:5->10.0.0.7:443: i/o timeout":                                                                              "a network request failed",
		"failed to connect to `user=app database=x`:\n\t10.0.0.5:5432 (db.internal): refused\n\t10.0.0.6:5432 (db.internal): refused": "a database operation failed",
		"Error 1062: Duplicate entry 'bob@example.com' for key 'email'":                                                               "a database operation failed",
		"cart: NOPERM User SECRET has no permissions to run the 'get' command":                                                        "cart: a database operation failed",
		"fork/exec /opt/SECRET: permission denied":                                                                                    "a command failed",
		"open /srv/SECRET: no such file or directory":                                                                                 "open: no such file or directory",
		get.Error():                             "a network request failed",
		refused.Error():                         "a network request failed",
		badDSN.Error():                          "an address is not valid",
		noCommand.Error():                       "a command failed",
		`pq: invalid input "bob"`:               "a database operation failed",
		"UNIQUE constraint failed: users.email": "a database operation failed",
		`ERROR: duplicate key value violates "users_email_key" (SQLSTATE 23505)`:    "a database operation failed",
		"Error 1062 (23000): Duplicate entry 'bob@example.com' for key 'email'":     "a database operation failed",
		`sql: Scan error on column index 0, name "n": converting ("bob") to an int`: "a database operation failed",
	} {
		if got := redact.Text(errors.New("saving: " + text)); got != "saving: "+want {
			t.Errorf("%q, with no type, became %q", text, got)
		}
	}

	for _, own := range []error{
		fmt.Errorf("no such user: %w", redis.Nil),
		errors.New("cannot read unix timestamps here; send RFC 3339"),
		errors.New(`invalid setting tls: must be "on" or "off"`),
		errors.New(`exec: "rm" is not on the list of allowed commands`),
		errors.New(`could not parse "s3://b": give bucket and key`),
		errors.New(`Delete "notes/a.txt": it is locked`),
		errors.New("read /docs/intro: there is no such page"),
		errors.New("no ticket 7; get the list at https://example.com/tickets?page=2"),
		errors.New("Error 1001: the invoice is closed"),
		errors.New("budget constraint failed: too much"),
		errors.New("lookup failed: read the docs, then dial support"),
		fmt.Errorf("waiting: %w", context.DeadlineExceeded),
		&fs.PathError{Op: "remove", Path: "notes/a.txt", Err: fs.ErrNotExist},
		storeError{errors.New("no such row")},
	} {
		if got := redact.Text(own); got != own.Error() {
			t.Errorf("%q became %q", own, got)
		}
	}
}
