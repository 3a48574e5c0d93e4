package openapi_test

import (
	"strings"
	"testing"
)

const (
	formType  = "application/x-www-form-urlencoded"
	formStart = "POST /x " + formType + " "
)

func in32(doc string) string { return strings.Replace(doc, "3.0.3", "3.2.0", 1) }

// field returns a document whose body has the one field v, with an encoding.
func field(media, schema, encoding string) string {
	return post(media, "{properties: {v: "+schema+"}}, encoding: {v: {"+encoding+"}}")
}

func TestAnObjectInAFormKeepsItsName(t *testing.T) {
	const args, asJSON = `{"v":{"a":"b"}}`, formStart + "v=%7B%22a%22%3A%22b%22%7D"
	wantCalls(t, nil, []call{
		{"no encoding", post(formType, "{properties: {v: {type: object}}}"), args, asJSON},
		{"empty encoding", field(formType, "{type: object}", ""), args, asJSON},
		{"whole body", post(formType, "{type: object}"), `{"body":` + args + `}`, asJSON},
		{"open body", post(formType, "{properties: {n: {}}, additionalProperties: true}"), args, asJSON},
		{"Swagger", swagger(document("/x: {post: {operationId: op, parameters: [{name: v, in: formData, collectionFormat: multi}]}}")), args, asJSON},
		{"list of objects", field(formType, "{}", ""), `{"v":[{"a":null},{}]}`, formStart + "v=%7B%22a%22%3Anull%7D&v=%7B%7D"},
		{"stated style", field(formType, "{}", "explode: true"), args, formStart + "a=b"},
		{"a style replaces the type", field(formType, "{}", "style: deepObject, contentType: application/json"), args, formStart + "v%5Ba%5D=b"},
		{"encoding of a whole body", post(formType, "{type: object}, encoding: {v: {style: deepObject}}"), `{"body":` + args + `}`, formStart + "v%5Ba%5D=b"},
		{"parameter with content", get("/x", "{name: v, in: query, content: {text/plain: {schema: {}}}}"), args, "GET /x?v=%7B%22a%22%3A%22b%22%7D"},
	})
}

func TestNullAndEmptyListsAreLeftOut(t *testing.T) {
	parameter := func(in, more string) string { return get("/x", "{name: X-V, in: "+in+", schema: {}, "+more+"}") }
	form := post(formType, "{properties: {a: {}, v: {}}}")
	wantCalls(t, nil, []call{
		{"null in a form", form, `{"a":"","v":null}`, formStart + "a="},
		{"null items", form, `{"v":[null,1,[]]}`, formStart + "v=1"},
		{"empty list in a form", field(formType, "{}", "explode: false"), `{"v":[]}`, formStart},
		{"JSON keeps them", field(formType, "{}", "contentType: application/json"), `{"v":[]}`, formStart + "v=%5B%5D"},
		{"empty list", parameter("query", "explode: false"), `{"X-V":[]}`, "GET /x"},
		{"list of null", parameter("query", "style: pipeDelimited"), `{"X-V":[null]}`, "GET /x"},
		{"joined list", parameter("query", "explode: false"), `{"X-V":[1,null,""]}`, "GET /x?X-V=1,"},
		{"joined object", parameter("query", "explode: false"), `{"X-V":{"a":null,"b":1,"c":[]}}`, "GET /x?X-V=b,1"},
		{"exploded object", parameter("query", ""), `{"X-V":{"a":null,"b":[null,1]}}`, "GET /x?b=1"},
		{"deep object", parameter("query", "style: deepObject"), `{"X-V":{"a":null,"b":[null,{"c":null},{"d":""}],"e":[]}}`, "GET /x?X-V%5Bb%5D%5B0%5D%5Bd%5D="},
		{"header", parameter("header", ""), `{"X-V":[]}`, "GET /x"},
		{"member of a header", parameter("header", "explode: true"), `{"X-V":{"a":null,"b":1}}`, "GET /x X-V=b=1"},
		{"cookie", parameter("cookie", "explode: false"), `{"X-V":{"a":null}}`, "GET /x"},
		{
			"Swagger's lists of lists", swagger(get("/x", "{name: v, in: query, type: array, collectionFormat: pipes, items: {type: array}}")),
			`{"v":[[],[1,null]]}`, "GET /x?v=1",
		},
	})
	wantParts(t, []call{
		{"null part", field(multipartType, "{}", ""), `{"v":null}`, "none"},
		{"null item of a part", field(multipartType, "{}", ""), `{"v":[null,1]}`, `[v,,,"1"]`},
		{"deep part", field(multipartType, "{}", "style: deepObject"), `{"v":{"a":null,"b":1}}`, `[v[b],,,"1"]`},
	})
}
