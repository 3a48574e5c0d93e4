package openapi_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/tenon/tenon/mcp/openapi"
)

func TestRequestsPassKinOpenAPI(t *testing.T) {
	t.Run("styles and bodies", func(t *testing.T) { validate(t, readFile(t, "testdata/styles.yaml"), 20) })
	t.Run("GitHub", func(t *testing.T) { validate(t, readFile(t, installed(t, githubDocument)), 3) })
}

// leftToTheAPI lists GitHub's operations that have a rule which tools do not check, with
// the validator's words for it. A generated call can break the rule.
var leftToTheAPI = map[string]string{
	"checks_update":     `doesn't match any schema from "anyOf"`,     // One field's value requires another field.
	"issues_set-labels": "input matches more than one oneOf schemas", // {} fits two alternatives.
}

// validate has each tool make some requests over HTTP, and checks them all.
func validate(t *testing.T, document []byte, requests int) {
	reference, err := openapi3.NewLoader().LoadFromData(document)
	must(t, err)
	type check struct {
		path    string
		verdict chan error
	}
	checks := make(chan check, 1)
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		c := <-checks
		c.verdict <- validateRequest(reference, c.path, req)
	}))
	defer web.Close()

	srv, paths := newServer(t), map[string]string{}
	api, err := openapi.Install(srv, document, &openapi.Options{
		Write: true, BaseURL: web.URL + "/", Edit: func(op *openapi.Operation) { paths[op.Tool.Name] = op.Path },
	})
	must(t, err)
	if len(api.Skipped) > 0 {
		t.Errorf("skipped %v", api.Skipped)
	}
	g, total, invalid := generator{rand.New(rand.NewPCG(1, 2))}, 0, 0
	for _, tool := range api.Tools {
		info, valid := tool.Info(), 0
		var input schema
		published, err := info.InputSchema.MarshalJSON()
		must(t, err)
		must(t, json.Unmarshal(published, &input))
		var refusal string
		for attempt := 0; valid < requests && attempt < 100*requests; attempt++ {
			generated := g.object(&input)
			// GitHub's "has" is a string or a list, and kin-openapi reads it only as a list.
			if _, isText := generated["has"].(string); isText {
				continue
			}
			args, err := json.Marshal(generated)
			must(t, err)
			c := check{paths[info.Name], make(chan error, 1)}
			checks <- c
			result, err := srv.CallTool(t.Context(), info.Name, args)
			must(t, err)
			if result.IsError { // The tool refused the arguments, and sent nothing.
				<-checks
				refusal = result.Content[0].Text
				continue
			}
			total++
			err = <-c.verdict
			if err == nil {
				valid++
				continue
			}
			invalid++
			if rule, ok := leftToTheAPI[info.Name]; !ok || !strings.Contains(err.Error(), rule) {
				t.Errorf("%s %s: %.500v", info.Name, args, err)
				break
			}
		}
		if valid < requests {
			t.Errorf("%s made %d valid requests, want %d; its last refusal: %s", info.Name, valid, requests, refusal)
		}
	}
	t.Logf("%d tools made %d requests, %d of them invalid", len(api.Tools), total, invalid)
}

// validateRequest routes within one path, since real documents have paths that overlap.
func validateRequest(reference *openapi3.T, path string, req *http.Request) error {
	item := *reference.Paths.Value(path)
	item.Servers = nil
	router, err := gorillamux.NewRouter(&openapi3.T{
		OpenAPI: reference.OpenAPI, Components: reference.Components, Paths: openapi3.NewPaths(openapi3.WithPath(path, &item)),
	})
	if err != nil {
		return err
	}
	route, values, err := router.FindRoute(req)
	if err != nil {
		return err
	}
	for key, escaped := range values {
		if values[key], err = url.PathUnescape(escaped); err != nil {
			return err
		}
	}
	return openapi3filter.ValidateRequest(req.Context(), &openapi3filter.RequestValidationInput{
		Request: req, Route: route, PathParams: values,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	})
}
