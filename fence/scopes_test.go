package fence_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/picket/picket/fence"
)

func TestAListOfScopesKeepsEachItemThroughJSON(t *testing.T) {
	for text, want := range map[string][]fence.Scope{
		`null`: {}, `[]`: {}, `[""]`: {""}, `["a","b, c/é"]`: {"a", "b, c/é"},
		`["a\nb"]`: {"a\rb"}, // one invalid scope, never two valid ones
	} {
		var got, again fence.Scopes
		err := json.Unmarshal([]byte(text), &got)
		data, _ := json.Marshal(got)
		if err = errors.Join(err, json.Unmarshal(data, &again)); err != nil || !slices.Equal(got.All(), want) || got.Len() != len(want) || again != got {
			t.Errorf("%s: got %q and then %q, %v", text, got.All(), again.All(), err)
		}
	}
	if err := json.Unmarshal([]byte(`"a"`), new(fence.Scopes)); !errors.Is(err, fence.Invalid) {
		t.Errorf("a string instead of an array: %v", err)
	}
}
