package main

import (
	"strings"
	"testing"
)

const testKey = "0123456789abcdef"

func TestWhoIsServedWhere(t *testing.T) {
	for _, addr := range []string{"80", ":80", "127.0.0.2:80", "[::1]:80", "[::ffff:127.0.0.1]:80", "localhost:80"} {
		if opts, err := runOptions(addr, "", false); err != nil || !strings.HasPrefix(opts.Addr, "127.") && opts.Addr != "[::1]:80" {
			t.Errorf("%s: got %v, %v", addr, opts, err)
		}
		if opts, err := runOptions(addr, testKey+"\n", false); err != nil || opts.HTTP.Auth == nil {
			t.Errorf("%s with a key: got %v, %v", addr, opts, err)
		}
	}
	for _, addr := range []string{"0.0.0.0:80", "[::]:80", "[]:80", "[::ffff:0.0.0.0]:80", "192.168.1.5:80", "[fe80::1%lo]:80"} {
		_, err := runOptions(addr, "", false)
		for _, way := range []string{"TENON_API_KEY", "-http :80", "-open"} {
			if err == nil || !strings.Contains(err.Error(), way) {
				t.Errorf("%s: got %v, want a refusal that names %s", addr, err, way)
			}
		}
		if opts, err := runOptions(addr, "", true); err != nil || opts.HTTP.Auth != nil || strings.HasPrefix(opts.Addr, "127.") {
			t.Errorf("%s with -open: got %v, %v", addr, opts, err)
		}
		for _, open := range []bool{false, true} {
			if opts, err := runOptions(addr, testKey, open); err != nil || opts.HTTP.Auth == nil {
				t.Errorf("%s with a key, open %t: got %v, %v", addr, open, opts, err)
			}
		}
	}
}

func TestBadKey(t *testing.T) {
	for _, key := range []string{"secret", " \n", "secret with spaces in it"} {
		if _, err := runOptions(":80", key, true); err == nil || !strings.Contains(err.Error(), "TENON_API_KEY") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", key, err)
		}
		if _, err := runOptions("", key, false); err != nil {
			t.Errorf("%q on stdio: %v", key, err)
		}
	}
}
