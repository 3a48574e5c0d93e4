package schema_test

import (
	"reflect"
	"sync"
	"testing"

	"github.com/tenon/tenon/internal/schema"
)

func TestTagsThatWouldBeLost(t *testing.T) {
	for tag, want := range map[string]string{
		`jsonschema:"required,description=A city"`: "only the description",
		`jsonschema:"required"`:                    "only the description",
		`jsonschema:"a city,required"`:             "only the description",
		`jsonschema:"enum=a,enum=b"`:               "only the description",
		`jsonschema_description:"a city"`:          "did you mean jsonschema?",
		`description:"a city"`:                     "did you mean jsonschema?",
		`jsonshema:"a city"`:                       "did you mean jsonschema?",
		`minlength:"1"`:                            "did you mean minLength?",
		`max_length:"1"`:                           "did you mean maxLength?",
		`minkmum:"1"`:                              "did you mean minimum?",
		`dfeault:"a"`:                              "did you mean default?",
		`json: "v"`:                                "malformed tag",
		`json:"v" minLength:1`:                     "malformed tag",
		`json:"v",minLength:"1"`:                   "not commas",
	} {
		t.Run(tag, func(t *testing.T) {
			_, err := schema.Infer(holder("", tag), schema.Input)
			wantError(t, err, "field V", want)
			if _, err := schema.Infer(holder("", tag), schema.Output); err != nil {
				t.Errorf("as a result: %v", err)
			}
		})
	}
}

func TestTagsOfOtherLibraries(t *testing.T) {
	for _, tag := range []string{
		`form:"v" yaml:"v" db:"v" validate:"required,min=1" env:"V"`,
		`description:"for another library" jsonschema:"a city"`,
		`jsonschema:"required, unless a filter such as format=json or \"a:b\" is given"`,
		`minLength:"1" maxLength:"2"`,
	} {
		if _, err := schema.Infer(holder("", tag), schema.Input); err != nil {
			t.Errorf("%s: %v", tag, err)
		}
	}
}

func TestUnexportedFields(t *testing.T) {
	tagged := reflect.StructOf([]reflect.StructField{ // go vet refuses it as a literal.
		{Name: "Zip", Type: reflect.TypeFor[int]()},
		{Name: "city", PkgPath: "p", Type: reflect.TypeFor[string](), Tag: `json:"city"`},
	})
	for _, use := range []schema.Use{schema.Input, schema.Output} {
		for _, bad := range []reflect.Type{tagged, reflect.TypeFor[*struct{ city string }]()} {
			_, err := schema.Infer(bad, use)
			wantError(t, err, "field city", "unexported")
		}
		if _, err := schema.Infer(reflect.TypeFor[struct {
			Lock  sync.Mutex
			cache string
		}](), use); err != nil {
			t.Error(err)
		}
	}
}
