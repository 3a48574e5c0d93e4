// Package protocol holds the wire types of the Model Context Protocol, and the
// table of what each revision has. It does no I/O.
//
// One set of types covers every revision. They work with encoding/json, and those
// with an Extra field keep the keys that they do not know, so a message that is
// decoded and encoded again loses nothing.
//
// Code outside this package never compares versions: it asks [Version.Has].
package protocol
