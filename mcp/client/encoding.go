package client

import (
	"encoding/json"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp/client/internal/loose"
)

// encode returns a caller's value as a JSON object on one line.
func encode(v any) (object []byte, err error) {
	if raw, ok := v.(json.RawMessage); !ok {
		if object, err = json.Marshal(v); err == nil {
			object, err = schema.WithDates(object, v)
		}
	} else if len(raw) > 0 {
		object, err = jsonx.AppendRaw(nil, raw)
	}
	switch {
	case err != nil:
		return nil, err
	case jsonx.IsAbsent(object):
		return []byte("{}"), nil
	case !jsonx.IsObject(object):
		return nil, fmt.Errorf("want a JSON object, got %.40s", object)
	}
	return object, nil
}

func decode(method string, raw []byte, result any) error {
	if result == nil {
		return nil
	}
	err := loose.Unmarshal(raw, result, func(data []byte, into any) error {
		if own, ok := into.(json.Unmarshaler); ok {
			return own.UnmarshalJSON(data)
		}
		return json.Unmarshal(data, into)
	})
	if err != nil {
		return fmt.Errorf("malformed result of %s: %w", method, err)
	}
	return nil
}
