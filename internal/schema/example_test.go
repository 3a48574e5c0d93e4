package schema_test

import (
	"fmt"
	"reflect"

	"github.com/tenon/tenon/internal/schema"
)

func ExampleSchema_Check() {
	type search struct {
		Page  int `json:"page" minimum:"1"`
		Limit int `json:"limit" default:"10"`
	}
	s, err := schema.Infer(reflect.TypeFor[search](), schema.Input)
	if err != nil {
		panic(err)
	}
	checked, _ := s.Check([]byte(`{"page":"2"}`), schema.Options{})
	fmt.Printf("%s\n", checked.Args)
	_, err = s.Check([]byte(`{"page":0,"limt":5}`), schema.Options{})
	fmt.Println(err)
	// Output:
	// {"page":2,"limit":10}
	// page: expected an integer of at least 1, got 0
	// limt: unknown key; the valid keys are "page", "limit"
}
