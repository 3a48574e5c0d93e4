package openapi_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

const keySchemes = "components: {securitySchemes: {a: {type: apiKey, in: query, name: app_key}, " +
	"b: {type: apiKey, in: header, name: X-Secret}, c: {type: apiKey, in: cookie, name: sid}}}"

func TestNoBodySetsACredential(t *testing.T) {
	for _, media := range []string{"application/json", "application/merge-patch+json", formType, multipartType} {
		for _, key := range []string{"app_key", "APP-KEY", "app.key", "x_secret", "sid", "access_token", "_method"} {
			t.Run(media+" "+key, func(t *testing.T) {
				listed, given := "{properties: {a: {}, "+key+": {}}}", `{"`+key+`":"v"}`
				for schema, args := range map[string]string{
					listed: given,
					"{properties: {a: {}}, additionalProperties: true}": given,
					"{type: object}": `{"body":` + given + `}`,
					"{oneOf: [" + listed + ", {properties: {b: {}}}]}": `{"body":` + given + `}`,
				} {
					doc := post(media, schema, keySchemes)
					connect(t, doc, nil).Tool("op", args).WantError(key)
					if published, _ := load(t, doc, nil).Tools[0].Info().InputSchema.MarshalJSON(); strings.Contains(string(published), key) {
						t.Errorf("the schema lists it: %s", published)
					}
				}
			})
		}
	}
	wantCalls(t, nil, []call{
		{"JSON as text", post("application/json", binarySchema, keySchemes), `{"body":" {\"app_key\":1}"}`, "!app_key"},
		{"form as text", post(formType, "{type: string}", keySchemes), `{"body":"a=1&app%5Fkey=1"}`, "!app_key"},
		{"exploded field", post(formType, "{properties: {v: {}}}, encoding: {v: {explode: true}}", keySchemes), `{"v":{"app[key":1}}`, "!app[key"},
		{"required", post("application/json", "{required: [sid], properties: {sid: {}}}", keySchemes), `{"sid":1}`, "!sid"},
	})
}

func TestFieldsThatAreNoCredentials(t *testing.T) {
	const js, token = "application/json", "{required: [access_token], properties: {access_token: {}}}"
	wantCalls(t, nil, []call{
		{"the operation's subject", post(js, token), `{"access_token":1}`, `POST /x application/json {"access_token":1}`},
		{"that of an alternative", post(js, "{oneOf: ["+token+"]}"), `{"body":{"access_token":1}}`, `POST /x application/json {"access_token":1}`},
		{"nested", post(js, "{properties: {a: {}}}", keySchemes), `{"a":{"sid":1}}`, `POST /x application/json {"a":{"sid":1}}`},
	})
}

func TestAHiddenFieldCanBeFixed(t *testing.T) {
	const object = "{required: [app_key], properties: {a: {}, app_key: {}}}"
	const sent, whole = `POST /x application/json {"a":1,"app_key":"k"}`, "{oneOf: [" + object + "]}"
	wantCalls(t, &openapi.Options{Edit: func(op *openapi.Operation) { op.Fix("app_key", "k") }}, []call{
		{"field", post("application/json", object, keySchemes), `{"a":1}`, sent},
		{"whole body", post("application/json", whole, keySchemes), `{"body":{"a":1}}`, sent},
		{"whole form", post(formType, whole, keySchemes), `{"body":{"a":1}}`, formStart + "a=1&app_key=k"},
	})
}

func TestASchemeOfAnotherFileHidesItsKey(t *testing.T) {
	other := get("/x", "{name: app_key, in: query}", keySchemes)
	for _, other := range []string{other, get("/x", "{name: app_key, in: query}", "components: {securitySchemes: {$ref: keys.yaml}}")} {
		files := folderOf(map[string]string{"b.yaml": other, "keys.yaml": "k: {type: apiKey, in: query, name: app_key}"})
		connect(t, document("/x: {$ref: 'b.yaml#/paths/~1x'}"), &openapi.Options{Files: files}).Tool("op", `{"app_key":"k"}`).WantError("app_key")
	}
}

func TestASchemeThatCannotBeReadFailsLoad(t *testing.T) {
	for _, doc := range []string{
		get("/x", "", "components: {securitySchemes: {k: {$ref: k.yaml}}}"),
		swagger(get("/x", "", "securityDefinitions: {k: {$ref: k.yaml}}")),
		v32(get("/x", "", "security: [{k.yaml: []}]")),
	} {
		_, err := openapi.Load([]byte(doc), withDefaults(nil))
		wantError(t, err, "security scheme", "k.yaml")
	}
}
