// Package client calls MCP servers of every revision: a subprocess ([Command]),
// Streamable HTTP or HTTP+SSE ([HTTP]), a server in the same process
// ([InMemory]), or any stream of messages ([Dialer]).
//
// [Connect] finds out which revision the server speaks, or insists on
// [Options.Version]. The same methods then work in every revision.
//
// # A call runs once
//
// A Client sends a call again only if the server asks for that, or has refused the
// call for headers that the list of tools corrects. It follows no redirect of a call
// and caches no result. When a session has expired or a process has exited, the call
// fails, and the next one connects again.
//
// Set [Options.Answer] to answer a server's questions. Without it, a modern server's
// question is an [*InputRequiredError]. A call that starts a task gives a [*TaskError];
// call [Client.WaitTask] to wait for the task. A client that has not declared the tasks
// extension gets the result, however long the call takes.
//
// To cancel a call, cancel its context. Calls have no time limit but that one.
package client
