package oauthurl_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// Only values are checked: nothing is dialled.
func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "203.0.113.7 ::ffff:203.0.113.7 64:ff9b::203.0.113.7 2001:db8::1",
		false: `127.0.0.1 ::1 0.0.0.0 :: 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1 224.0.0.1
			255.255.255.255 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: fd00::1 fe80::1%eth0 fec0::1`,
	} {
		for text := range strings.FieldsSeq(addresses) {
			if got := oauthurl.IsPublic(netip.MustParseAddr(text)); got != want {
				t.Errorf("IsPublic(%s) = %v", text, got)
			}
		}
	}
}
