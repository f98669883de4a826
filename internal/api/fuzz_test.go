package api

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// A body is either refused with a code, or means what it does to encoding/json with no character replaced.
func FuzzDecodeJSON(f *testing.F) {
	for _, seed := range []string{`{"writes":[{"path":"a","body":"\ud83d\ude00\\"}]}`, `{"writes":[{"key":"\ud83d"}]}`, "\ufeff{}", `{"Writes":[]}`, `"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		var got, want wire.BatchRequest
		if err := decodeJSON(body, &got); err != nil {
			if code := fence.CodeOf(err); code != fence.Invalid && code != fence.TooLarge {
				t.Fatal(err)
			}
			return
		}
		body = bytes.TrimPrefix(body, []byte("\ufeff"))
		if err := json.Unmarshal(body, &want); err != nil && len(body) > 0 || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v (%v)", got, want, err)
		}
		again, _ := json.Marshal(got)
		if text := strings.ToLower(string(body)); bytes.ContainsRune(again, '\ufffd') && !strings.Contains(text, "\ufffd") && !strings.Contains(text, `\ufffd`) {
			t.Fatalf("a character was replaced: %s", again)
		}
	})
}
