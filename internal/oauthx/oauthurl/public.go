package oauthurl

import (
	"errors"
	"net/netip"
	"slices"
	"syscall"
)

// ErrNotPublic is the error of [DialPublic].
var ErrNotPublic = errors.New("the address is not a public one")

var (
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// reserved are the special ranges that netip has no method for.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 carry an IPv4 address.
		netip.MustParsePrefix("2002::/16"),
	}
)

// IsPublic reports whether addr is on the internet: not loopback, private,
// link-local or reserved, in any spelling.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// DialPublic is a net.Dialer.Control that refuses all but public addresses. It
// runs after a name is resolved, so the name cannot change its answer in between.
func DialPublic(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !IsPublic(to.Addr()) {
		return ErrNotPublic
	}
	return nil
}
