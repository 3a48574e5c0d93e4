// Package openapi makes tools from the operations of an existing HTTP API.
//
// It reads OpenAPI 3.0 to 3.2 and Swagger 2.0, as JSON or YAML. [Install] puts the
// tools on a server, and [Load] returns them:
//
//	api, err := openapi.Install(srv, document, &openapi.Options{Handler: mux})
//
// A call goes to an http.Handler in the same process, or to a URL. Only reading
// operations are served unless Options.Write is set. Options.Edit changes a tool's
// name, arguments, scopes and result.
//
// The API gets the arguments that the caller sent, with no defaults added. No
// argument can set a credential or change the host, and the caller's own token and
// headers never reach the API. The package fetches no reference, and reads files only
// from Options.Files.
package openapi
