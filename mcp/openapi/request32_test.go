package openapi_test

import "testing"

func wholeQuery(media, schema string, more ...string) string {
	return in32(get("/x", "{name: q, in: querystring, content: {"+media+": {schema: "+schema+"}}}", more...))
}

func TestRequestsOfOpenAPI32(t *testing.T) {
	const types = "components: {mediaTypes: {M: {schema: {properties: {v: {type: object}}}, encoding: {v: {style: deepObject}}}}}"
	const reference = "{$ref: '#/components/mediaTypes/M'}"
	form := wholeQuery(formType, "{type: object}, encoding: {d: {style: deepObject}}", keySchemes)
	wantParts(t, []call{
		{"query as a form", form, `{"q":{"a":"b c","l":[1,2],"n":null,"d":{"e":1}}}`, "GET /x?a=b%20c&l=1&l=2&d%5Be%5D=1"},
		{"credential in the query", form, `{"q":{"App-Key":1}}`, "!App-Key"},
		{"no query", form, `{}`, "GET /x"},
		{"query as JSON", wholeQuery("application/json", "{}"), `{"q":{"a": null}}`, "GET /x?%7B%22a%22%3Anull%7D"},
		{"query as text", wholeQuery("application/jsonpath", "{type: string}"), `{"q":"$.a&b=1"}`, "GET /x?%24.a%26b%3D1"},
		{
			"one name in the query and the body",
			in32(document("/x: {post: {operationId: op, parameters: [{name: q, in: querystring, content: {" + formType + ": {}}}], " +
				"requestBody: {content: {application/json: {schema: {properties: {a: {}}}}}}}}")),
			`{"q":{"a":1},"a":2}`, `POST /x?a=1 application/json {"a":2}`,
		},
		{"media type of a body", in32(offering(formType+": "+reference)) + types, `{"v":{"a":1}}`, formStart + "v%5Ba%5D=1"},
		{"media type of a parameter", in32(get("/x", "{name: q, in: query, content: {application/json: "+reference+"}}", types)), `{"q":{"v":1}}`, "!object"},
		{"lines", in32(offering("application/jsonl: {itemSchema: {type: object}}")), `{"body":[{"a": 1},{}]}`, "POST /x application/jsonl {\"a\":1}\n{}\n"},
		{"records", in32(post("application/json-seq", "{type: array}")), `{"body":[1]}`, "POST /x application/json-seq \x1e1\n"},
		{
			"an encoding is of each item", in32(field(multipartType, "{type: array}", "contentType: application/json")),
			`{"v":[1,"a"]}`, `[v,,application/json,"1"][v,,application/json,"\"a\""]`,
		},
	})
}

func TestWhatCannotBeSentIsSkipped(t *testing.T) {
	const whole = "{name: q, in: querystring, content: {text/plain: {}}}"
	for _, tc := range []struct{ doc, cause string }{
		{get("/x", whole+", {name: a, in: query}"), "is the whole query"},
		{get("/x", whole+", {name: a, in: querystring}"), "is the whole query"},
		{get("/x", "{name: q, in: querystring, schema: {}}"), "one media type"},
		{wholeQuery(formType, "{type: string}"), "fields are unknown"},
		{get("/x", "{name: q, in: query, style: cookie}"), "cannot have the style"},
		{offering("application/json: {$ref: '#/components/mediaTypes/None'}"), "points to nothing"},
		{offering("multipart/mixed: {itemSchema: {}, itemEncoding: {contentType: image/png}}"), "parts are unknown"},
		{offering("multipart/mixed: {prefixEncoding: [{}]}"), "by position"},
		{field(multipartType, "{type: array}", "contentType: multipart/mixed, itemEncoding: {}"), "nested encoding"},
	} {
		if skipped := load(t, in32(tc.doc), nil).Skipped; len(skipped) != 1 {
			t.Errorf("skipped %v in %s", skipped, tc.doc)
		} else {
			wantError(t, skipped[0].Err, tc.cause)
		}
	}
}
