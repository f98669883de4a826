package documents

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
func text(bytes int) string    { return `"` + strings.Repeat("x", bytes-2) + `"` }
func zeros(n int) string       { return "[" + strings.Repeat("0,", n-1) + "0]" }

func wideObject(n int) string {
	members := make([]string, n)
	for i := range members {
		members[i] = fmt.Sprintf(`"k%d":0`, i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// repeat fills a patch with the most operations allowed.
func repeat(list ...string) wire.Write {
	return ops(slices.Repeat(list, wire.MaxPatchOps/len(list))...)
}

func TestLimitsAreExact(t *testing.T) {
	const size, tooLong, tooDeep = wire.MaxDocumentBytes, "too_large: limit is 1048576", "invalid: limit of 100 levels"
	check(t, "", putOf(text(size)), text(size))
	check(t, "", putOf(text(size+1)), tooLong)
	check(t, "", putOf(nested(100)), nested(100))
	check(t, "", putOf(nested(101)), tooDeep)
	check(t, "", putOf(strings.Repeat("[", size)), tooDeep)
	check(t, "0", patchOf(wire.MergePatch, nested(101)), tooDeep)
	check(t, "0", ops(`{"op":"add","path":"","value":`+nested(100)+`}`), nested(100))
	check(t, "[]", ops(`{"op":"add","path":"/0","value":`+nested(100)+`}`), tooDeep)
	check(t, "["+nested(99)+",[]]", ops(`{"op":"move","from":"/0","path":"/0/0"}`), "invalid: into itself")
	check(t, "[[],"+nested(99)+"]", ops(`{"op":"move","from":"/1","path":"/0/0"}`), tooDeep)
	check(t, "0", ops(`{"op":"remove","path":"`+strings.Repeat("/", 101)+`"}`), tooDeep)
	check(t, "0", ops(slices.Repeat([]string{`{"op":"test","path":"","value":0}`}, 1001)...), "too_large: limit is 1000")

	doc := `{"a":` + text(size-len(`{"a":,"b":1}`)) + `}`
	full := strings.TrimSuffix(doc, "}") + `,"b":1}`
	check(t, doc, patchOf(wire.MergePatch, `{"b":1}`), full)
	check(t, doc, patchOf(wire.MergePatch, `{"b":10}`), tooLong)
	check(t, full, repeat(`{"op":"remove","path":"/b"}`, `{"op":"add","path":"/b","value":1}`), full)
	check(t, doc, ops(`{"op":"add","path":"/b","value":10}`, `{"op":"remove","path":"/b"}`), tooLong)
}

type heavyPatch struct {
	doc   string
	write wire.Write
	want  string // "" for the document itself
}

func heavyPatches() map[string]heavyPatch {
	const tooMuch = "too_large: split it"
	array, object, half := zeros(500_000), wideObject(90_000), `{"a":`+zeros(250_000)+`}`
	return map[string]heavyPatch{
		"doubling":       {"[0]", repeat(`{"op":"copy","from":"","path":"/-"}`), "too_large: limit"},
		"copy and drop":  {half, repeat(`{"op":"copy","from":"/a","path":"/b"}`), tooMuch},
		"copy an object": {`{"a":` + wideObject(45_000) + `}`, repeat(`{"op":"copy","from":"/a","path":"/b"}`), tooMuch},
		"move about":     {half, repeat(`{"op":"move","from":"/a","path":"/b"}`, `{"op":"move","from":"/b","path":"/a"}`), tooMuch},
		"shift":          {array, repeat(`{"op":"add","path":"/0","value":1}`, `{"op":"remove","path":"/0"}`), tooMuch},
		"long number":    {"1." + strings.Repeat("0", 1e6), repeat(`{"op":"test","path":"","value":1}`), tooMuch},
		"long exponent":  {"1e" + strings.Repeat("9", 1e6), repeat(`{"op":"test","path":"","value":1}`), tooMuch},
		"long key":       {"{}", ops(slices.Concat([]string{`{"op":"add","path":"/a","value":{` + text(4e5) + `:0}}`}, slices.Repeat([]string{`{"op":"copy","from":"/a","path":"/b"}`}, 999))...), tooMuch},
		"edit an array":  {array, repeat(`{"op":"add","path":"/-","value":1}`, `{"op":"remove","path":"/500000"}`), ""},
		"edit an object": {object, repeat(`{"op":"remove","path":"/k89999"}`, `{"op":"add","path":"/k89999","value":0}`), ""},
		"merge":          {object, patchOf(wire.MergePatch, object), ""},
	}
}

func TestHeavyPatchesAreDoneOrRefused(t *testing.T) {
	testserver.Slow(t, "patches large documents")
	for name, c := range heavyPatches() {
		t.Run(name, func(t *testing.T) { check(t, c.doc, c.write, cmp.Or(c.want, c.doc)) })
	}
}

func BenchmarkApply(b *testing.B) {
	cases := heavyPatches()
	cases["small"] = heavyPatch{doc: wideObject(12), write: ops(`{"op":"replace","path":"/k3","value":1}`)}
	for name, c := range cases {
		b.Run(name, func(b *testing.B) {
			change, err := Parse(c.write)
			testserver.Check(b, err)
			current := &wire.Revision{Body: []byte(c.doc)}
			for b.ReportAllocs(); b.Loop(); {
				if _, err := change.Apply(current); (err != nil) != (c.want != "") {
					b.Fatal(err)
				}
			}
		})
	}
}
