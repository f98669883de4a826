package documents

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// FuzzParse compares the parser with encoding/json.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a": [1.0e+3, true, null], "\u00e9\ud83d\ude00": "\\\n"}`, `{"a":1,"a":2}`, `"\ud800\u0041"`, "-", "[[]", wideObject(20)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parse("body", text, 0)
		if (err == nil) != (validate("body", text) == nil) {
			t.Fatalf("validate disagrees with %v", err)
		}
		var compact bytes.Buffer
		valid := json.Compact(&compact, []byte(text)) == nil && utf8.ValidString(text)
		if err != nil {
			if valid && !strings.Contains(err.Error(), "duplicate") && !strings.Contains(err.Error(), "deeper") {
				t.Fatal(err)
			}
			return
		}
		if got := v.appendTo(nil); !valid || !bytes.Equal(got, compact.Bytes()) || len(got) != v.measure().bytes {
			t.Fatalf("got %s, measured as %d bytes; valid: %t", got, v.measure().bytes, valid)
		}
		if v.isString() {
			name := unquote(v.text)
			if unquote(newKey(name).text) != name || utf8.ValidString(name) && name != decode(t, text) {
				t.Fatalf("decoded as %q", name)
			}
		}
	})
}

// FuzzJSONPatch checks that every step keeps a valid document and its exact size.
func FuzzJSONPatch(f *testing.F) {
	f.Add(`{"a":[1,{"b":2}],"c":"d"}`, `[{"op":"copy","from":"/a","path":"/a/1/e"},{"op":"move","from":"/c","path":"/a/0"},{"op":"remove","path":"/a/2/b"}]`)
	f.Add(wideObject(16), `[{"op":"remove","path":"/k1"},{"op":"add","path":"/~0","value":{}},{"op":"add","path":"/k1","value":1},{"op":"test","path":"/k1","value":10e-1}]`)
	f.Add(`[[]]`, `[{"op":"replace","path":"/0","value":[0]},{"op":"move","from":"/0","path":""},{"op":"remove","path":"/0"}]`)
	f.Fuzz(func(t *testing.T, doc, list string) {
		root, err := parse("doc", doc, 0)
		c, err2 := Parse(patchOf(wire.JSONPatch, list))
		if err != nil || err2 != nil {
			return
		}
		e := editor{root: root, bytes: root.measure().bytes}
		for _, o := range c.operations {
			if err := e.apply(o); err != nil {
				if fence.CodeOf(err) == "" {
					t.Fatalf("%v has no code", err)
				}
				return
			}
			got := string(e.root.appendTo(nil))
			if err := validate("result", got); err != nil || len(got) != e.bytes {
				t.Fatalf("%s, counted as %d bytes: %v", got, e.bytes, err)
			}
		}
	})
}

// FuzzMergePatch compares merge with the same rule on decoded values.
func FuzzMergePatch(f *testing.F) {
	f.Add(`{"a":{"b":1,"c":[2]},"d":3}`, `{"a":{"b":null,"e":{"f":null}},"d":[null]}`)
	f.Add(wideObject(18), `{"k3":null,"k4":{},"new":1}`)
	var model func(target, patch any) any
	model = func(target, patch any) any {
		changes, ok := patch.(map[string]any)
		if !ok {
			return patch
		}
		result, ok := target.(map[string]any)
		if !ok {
			result = map[string]any{}
		}
		for name, change := range changes {
			if result[name] = model(result[name], change); change == nil {
				delete(result, name)
			}
		}
		return result
	}
	f.Fuzz(func(t *testing.T, doc, patch string) {
		got, err := apply(t, doc, patchOf(wire.MergePatch, patch))
		if err != nil || strings.Contains(strings.ToLower(doc+patch), `\ud`) { // encoding/json loses lone surrogates
			return
		}
		if want := model(decode(t, doc), decode(t, patch)); !reflect.DeepEqual(decode(t, got), want) {
			t.Fatalf("got %s, want %v", got, want)
		}
	})
}
