// Package replicas tests examples/jobs and the program in steps as three processes on Redis,
// PostgreSQL and SQLite, while replicas are killed, paused and restarted, and the database is
// restarted and frozen.
package replicas
