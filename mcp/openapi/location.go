package openapi

// A location is the part of a request that an argument goes to.
type location string

const (
	inPath        location = "path"
	inQuery       location = "query"
	inQueryString location = "querystring" // The whole query.
	inHeader      location = "header"
	inCookie      location = "cookie"
	inField       location = "body"    // One property of an object body.
	inBody        location = "request" // The whole body.
	inName        location = "file"    // The name of an uploaded file.
)
