package cli

import (
	"strings"
	"testing"

	"github.com/picket/picket/wire"
)

func TestARowsChangeShowsWhatDiffersAsText(t *testing.T) {
	long := strings.Repeat("x", 1000)
	var out strings.Builder
	(&diff{printer: &printer{w: &out}}).change(wire.Change{
		Target: "shop", Resource: "public.t\x1b[2J", Epoch: 7, Executor: "a", Transaction: "9", Op: wire.Update, Omitted: []string{"secret"},
		Key: wire.Row{"id": new("1")}, Columns: []string{"id", "null", "empty", "evil\n", "long"},
		Old: wire.Row{"id": new("1"), "null": nil, "empty": new(""), "evil\n": new("ok"), "long": new(long + "a")},
		New: wire.Row{"id": new("1"), "null": new("NULL"), "empty": new(" "), "evil\n": new("\x1b]0;x\a\n+ fake"), "long": new(long + "b")},
	})
	want := `
Epoch 7 of a, at shop
@@ transaction 9, ` + `
~ public.t\x1b[2J id=1
    - null: NULL
    + null: "NULL"
    - empty: ""
    + empty: " "
    - evil\n: ok
    + evil\n: "\x1b]0;x\a\n+ fake"
    - long: …` + long[:40] + `a
    + long: …` + long[:40] + `b
    ? secret: never recorded
`
	if out.String() != want {
		t.Fatalf("got\n%s\nwant\n%s", out.String(), want)
	}
}

func TestAnEscapeInADocumentIsNoChange(t *testing.T) {
	var out strings.Builder
	(&diff{printer: &printer{w: &out}}).members("",
		[]byte(`{"same": ["München 🍵 a/b\n"], "rule": "", "slash": "ü", "half": "\ud800"}`),
		[]byte(`{"same": ["M\u00fcnchen \ud83c\udf75 a\/b\u000a"], "rule": "a \u003c \u0022b\u202e", "slash": "\\u00fc", "half": "\ud801"}`))
	want := `    - /half: "\ud800"
    + /half: "\ud801"
    - /rule: ""
    + /rule: "a < \"b\u202e"
    - /slash: "ü"
    + /slash: "\\u00fc"
`
	if out.String() != want {
		t.Fatalf("got\n%s\nwant\n%s", out.String(), want)
	}
}
