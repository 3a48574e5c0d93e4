package openapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

func TestMultipartIsChosenForItsFiles(t *testing.T) {
	both := func(media, other, file string) string {
		return offering(fmt.Sprintf("%s: {schema: {properties: {n: {}, %s}}}, %s: {schema: {properties: {n: {}, v: %s}}}", media, other, multipartType, file))
	}
	const js, sent = "application/json", `[v,v,application/octet-stream,"hi"]`
	same := both(js, "v: "+binarySchema, binarySchema)
	wantParts(t, []call{
		{"same fields", same, `{"v":"aGk="}`, sent},
		{"same fields, and no file", same, `{"n":null}`, `POST /x application/json {"n":null}`},
		{"JSON lacks the file", both(js, "", binarySchema), `{"v":"aGk="}`, sent},
		{"a field of JSON alone", both(js, "url: {}", binarySchema), `{"url":"a"}`, `POST /x application/json {"url":"a"}`},
		{"that field with a file", both(js, "url: {}", binarySchema), `{"url":"a","v":""}`, `!together with "v"`},
		{"null for a file that JSON lacks", both(js, "", "{type: string, format: binary, nullable: true}"), `{"n":1,"v":null}`, `POST /x application/json {"n":1}`},
		{"a form lacks it", both(formType, "", binarySchema), `{"v":"aGk="}`, sent},
		{"JSON takes base64", both(js, "v: {type: string, format: byte}", binarySchema), `{"v":"aGk="}`, `POST /x application/json {"v":"aGk="}`},
		{"no file", both(js, "v: {}", "{}"), `{"v":1}`, `POST /x application/json {"v":1}`},
		{"read-only file", both(js, "", "{format: binary, readOnly: true}"), `{"n":1}`, `POST /x application/json {"n":1}`},
	})
}

const (
	withFile = "{required: [v], properties: {n: {type: string, enum: [a]}, v: " + binarySchema + "}}"
	filePart = `[v,v,application/octet-stream,"hi"]`
)

// twins returns a document whose required body is JSON or multipart.
func twins(json, multipart string) string {
	doc := offering("application/json: {schema: " + json + "}, " + multipartType + ": {schema: " + multipart + "}")
	return strings.Replace(doc, "requestBody: {", "requestBody: {required: true, ", 1)
}

func TestACallWithoutAFileIgnoresMultipart(t *testing.T) {
	const js, token = "POST /x application/json ", "{required: [access_token], properties: {access_token: {}}}"
	sent := func(name, schema, args string) call { return call{name, twins(schema, withFile), args, js + args} }
	form := strings.Replace(twins("{type: object}", withFile), "application/json", formType, 1)
	wantParts(t, []call{
		sent("an id", "{properties: {v: {type: string}}}", `{"v":"aGk="}`),
		sent("a URL", "{properties: {v: {type: string, format: uri}}}", `{"v":"https://a.test"}`),
		sent("an object", "{properties: {v: {type: object}}}", `{"v":{"id":1}}`),
		sent("further fields", "{properties: {a: {}}, additionalProperties: true}", `{"b":1,"n":2}`),
		sent("a wider enum", "{properties: {n: {enum: [a, b]}}}", `{"n":"b"}`),
		{"a list", twins("{type: array}", withFile), `{"body":[1]}`, js + "[1]"},
		{"alternatives", twins("{oneOf: [{properties: {a: {}}}]}", withFile), `{"body":{"a":1}}`, js + `{"a":1}`},
		{"a whole form", form, `{"body":{"n":"b"}}`, formStart + "n=b"},
		{"a required token", twins(token, "{properties: {access_token: {}, v: "+binarySchema+"}}"), `{"access_token":1}`, js + `{"access_token":1}`},
		{"null for the file", twins("{properties: {v: {format: binary, nullable: true}}}", "{properties: {v: {format: binary, nullable: true}}}"), `{"v":null}`, js + `{"v":null}`},
		{"a broken multipart field", twins("{properties: {a: {}}}", "{properties: {b: {$ref: '#/gone'}, v: "+binarySchema+"}}"), `{"a":1}`, js + `{"a":1}`},
		{"a multipart body that is not supported", twins("{properties: {a: {}}}", withFile+", itemEncoding: {}"), `{"a":1}`, js + `{"a":1}`},
		{"no required field", twins("{required: [a], properties: {a: {}}}", withFile), `{}`, `!"a" is required`},
		{"no required body", twins("{type: array}", withFile), `{}`, `!"body" is required`},
		{"no alternative", twins("{properties: {a: {}, b: {}}, oneOf: [{required: [a]}, {required: [b]}]}", withFile), `{}`, "!exactly one of: a; b"},
		{"a field of multipart alone", twins("{properties: {a: {}}}", withFile), `{"n":"a"}`, "!only with a file"},
	})
}

func TestACallWithAFileIsMultipart(t *testing.T) {
	beside := func(field string) string {
		return "{required: [v, n], properties: {v: " + binarySchema + ", n: " + field + "}}"
	}
	wantParts(t, []call{
		{"its name is taken", twins("{required: [v], properties: {v: {type: string}}}", withFile), `{"body_v":"aGk="}`, filePart},
		{"JSON only reports it", twins("{properties: {v: {readOnly: true}}}", withFile), `{"v":"aGk="}`, filePart},
		{"beside a list", twins("{type: array}", withFile), `{"v":"aGk=","n":"a"}`, filePart + `[n,,,"a"]`},
		{"with a list", twins("{type: array}", withFile), `{"v":"aGk=","body":[1]}`, `!together with "v"`},
		{"a shared field", twins("{properties: {n: {type: string}}}", withFile), `{"v":"aGk=","n":"a"}`, filePart + `[n,,,"a"]`},
		{"a field with other values", twins("{properties: {n: {enum: [b]}}}", withFile), `{"v":"aGk=","body_n":"a"}`, filePart + `[n,,,"a"]`},
		{"a list in JSON alone", twins("{properties: {n: {type: array}}}", withFile), `{"v":"aGk=","n":["a"]}`, `!together with "v"`},
		{"no required field", twins("{properties: {n: {}}}", beside("{}")), `{"v":"aGk="}`, `!"n" is required`},
		{"a token", twins("{required: [access_token], properties: {access_token: {}}}", "{properties: {access_token: {}, v: "+binarySchema+"}}"), `{"v":"aGk=","access_token":1}`, "!access_token"},
	})
	wantJSON(t, published(t, twins("{required: [a, n], properties: {a: {}, n: {}}}", beside("{}")), nil, "required"), `["n"]`)
}

func TestAFileIsNoWayAroundEdit(t *testing.T) {
	edit := func(change func(*openapi.Operation)) *openapi.Options {
		return &openapi.Options{Handler: http.HandlerFunc(echoParts), Edit: change}
	}
	const file = `{"v":"aGk="}`
	wantCalls(t, edit(func(op *openapi.Operation) { op.Fix("n", "a") }), []call{
		{"a fixed field of both", twins("{properties: {n: {}}}", withFile), file, filePart + `[n,,,"a"]`},
		{"a fixed field of JSON", twins("{properties: {n: {}}}", "{properties: {v: "+binarySchema+"}}"), file, "!v: unknown key"},
		{"a fixed field of multipart", twins("{type: array}", withFile), `{"body":[]}`, "POST /x application/json []"},
	})
	wantCalls(t, edit(func(op *openapi.Operation) { op.Hide("body") }), []call{{"a hidden body", twins("{}", withFile), file, "!v: unknown key"}})
	wantCalls(t, edit(func(op *openapi.Operation) { op.Hide("v") }), []call{
		{"a hidden namesake", twins("{properties: {v: {}}}", withFile), `{"body_v":"aGk="}`, "!body_v: unknown key"},
	})
}
