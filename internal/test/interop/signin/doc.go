// Package signin tests examples/signin with a real provider, browser, proxy and
// clients.
package signin
