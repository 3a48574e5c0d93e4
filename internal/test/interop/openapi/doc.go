// Package openapi tests mcp/openapi on real documents, against an independent
// validator, and against Gitea.
package openapi
