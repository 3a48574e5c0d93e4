// Package replicas tests examples/jobs as three processes on a real Redis, while
// replicas are killed and restarted, and Redis is restarted and frozen.
package replicas
