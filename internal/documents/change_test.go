package documents

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func putOf(body string) wire.Write { return wire.Write{Method: "PUT", Body: body} }

func patchOf(contentType, body string) wire.Write {
	return wire.Write{Method: "PATCH", ContentType: contentType, Body: body}
}

func ops(list ...string) wire.Write { return patchOf(wire.JSONPatch, "["+strings.Join(list, ",")+"]") }

// apply writes to revision 3 of a document; "" is none.
func apply(t testing.TB, doc string, w wire.Write) (string, error) {
	t.Helper()
	c, err := Parse(w)
	if err != nil {
		return "", err
	}
	var current *wire.Revision
	if doc != "" {
		if current = (&wire.Revision{Revision: 3}); c.NeedsBody() {
			current.Body = []byte(doc)
		}
	}
	body, err := c.Apply(current)
	if again, _ := c.Apply(current); !bytes.Equal(again, body) {
		t.Fatalf("applied twice, it gives %.200s and then %.200s", body, again)
	}
	return string(body), err
}

// check expects a body, or else an error written "code: phrase".
func check(t *testing.T, doc string, w wire.Write, want string) {
	t.Helper()
	got, err := apply(t, doc, w)
	code, phrase, _ := strings.Cut(want, ": ")
	if err == nil && got != want || err != nil && (string(fence.CodeOf(err)) != code || !strings.Contains(err.Error(), phrase) || len(err.Error()) > 400) {
		t.Errorf("%s %.200s on %.200s\n got %.200s, %.500v\nwant %.200s", w.Method, w.Body, doc, got, err, want)
	}
}

func TestPutKeepsItsBytes(t *testing.T) {
	for _, body := range []string{"null", "-0.0E+00", " {\"b\": 1.10,\r\n\t\"a\": \"<\\u00e9\\/é\\ud800\"}\n", `{"\ud800":1,"\ud801":2}`} {
		check(t, "", putOf(body), body)
	}
}

func TestBadJSONIsExplained(t *testing.T) {
	for body, want := range map[string]string{
		" ":                          "empty",
		"\ufeff{}":                   "byte order mark",
		"[\n\"é\xff\"]":              "not valid UTF-8 at line 2, column 3",
		`{"a":1,"\u0061":2}`:         `duplicate key "a" at line 1, column 8`,
		`[{"😀":1,"\ud83d\ude00":2}]`: "duplicate key",
		`{"a":1,}`:                   `expected a key in double quotes but found "}"`,
		`{"a" 1}`:                    `expected ":"`,
		`[1 2]`:                      `expected "," or "]"`,
		`{} {}`:                      "expected nothing more",
		`01`:                         "expected nothing more",
		`1.e3`:                       "expected a digit",
		`"\u12"`:                     "expected an escape",
		"\"\x1b[2J\"":                `found "\x1b"`,
		`"open`:                      "found the end",
		`a=1&b=2`:                    "expected a value",
	} {
		check(t, "{}", putOf(body), "invalid: "+want)
		check(t, "{}", patchOf(wire.MergePatch, body), "invalid: "+want)
	}
	check(t, "", putOf(strings.Replace(wideObject(40), "k39", "k2", 1)), `invalid: duplicate key "k2"`)
}

func TestMethodsAndContentTypes(t *testing.T) {
	const doc, list, members = `{"a":1}`, ` [{"op":"add","path":"/b","value":2}]`, `{"b":2}`
	for _, c := range [][4]string{
		{"PUT", "", members, members},
		{"PUT", formType, members, members},
		{"PUT", "text/plain;charset=UTF-8", members, members},
		{"PUT", "Application/LD+JSON", members, members},
		{"PUT", "application/json; charset=utf-16", members, "invalid: send UTF-8"},
		{"PUT", "application/xml", members, "invalid: application/json"},
		{"PUT", "/;;", members, "invalid: malformed"},
		{"PUT", wire.MergePatch, members, "invalid: use PATCH"},
		{"PATCH", "", list, `{"a":1,"b":2}`},
		{"PATCH", formType, members, `{"a":1,"b":2}`},
		{"PATCH", wire.JSON, members, `{"a":1,"b":2}`},
		{"PATCH", wire.JSONPatch + "; charset=utf-8", list, `{"a":1,"b":2}`},
		{"PATCH", wire.JSONPatch, members, "invalid: is an array"},
		{"PATCH", "", `{"op":"remove","path":"/a"}`, "invalid: which kind of patch"},
		{"PATCH", "", "null", "invalid: which kind of patch"},
		{"PATCH", "text/plain", members, "invalid: " + wire.MergePatch},
		{"DELETE", "", "", ""},
		{"DELETE", "", members, "invalid: no body"},
		{"POST", "", members, "invalid: PUT, PATCH or DELETE"},
	} {
		check(t, doc, wire.Write{Method: c[0], ContentType: c[1], Body: c[2]}, c[3])
	}
}

func TestAbsentDocuments(t *testing.T) {
	for _, current := range []*wire.Revision{nil, {Revision: 3, Deleted: true}} {
		for w, want := range map[wire.Write]fence.Code{
			{Method: "DELETE"}:                           fence.NotFound,
			{Method: "PATCH", Body: "{}"}:                fence.NotFound,
			{Method: "PUT", Body: "1", IfMatch: "3"}:     fence.PreconditionFailed,
			{Method: "PUT", Body: "1", IfMatch: "*"}:     fence.PreconditionFailed,
			{Method: "PUT", Body: "1", IfNoneMatch: "*"}: "",
		} {
			c, err := Parse(w)
			testserver.Check(t, err)
			if _, err := c.Apply(current); fence.CodeOf(err) != want {
				t.Errorf("%+v on %+v: got %v, want %q", w, current, err, want)
			}
		}
	}
}

func TestPreconditions(t *testing.T) {
	const failed, malformed = "precondition_failed: revision 3", "invalid: If-Match"
	for _, c := range [][3]string{
		{`"3"`, "", "1"}, {"3", "", "1"}, {` "1" ,, W/"2", "3"`, "", "1"}, {"*", "", "1"},
		{`"2"`, "", failed}, {`"03"`, "", failed}, {`W/"3"`, "", failed}, {`"abc"`, "", failed}, {`""`, "", failed}, {"", "*", failed},
		{`"3`, "", malformed}, {"three", "", malformed}, {" , ", "", malformed}, {"3, *", "", malformed}, {"3", "*", malformed},
		{strings.Repeat("3,", 600), "", "invalid: limit is 1024"}, {"", `"2"`, "invalid: must be *"},
	} {
		check(t, "0", wire.Write{Method: "PUT", Body: "1", IfMatch: c[0], IfNoneMatch: c[1]}, c[2])
	}
}

func TestMergePatch(t *testing.T) {
	for _, c := range [][3]string{
		{`{"z": 1.50, "\u0079": "<\/>", "x": 0}`, `{"y":1E400,"x":null,"a&":12345678901234567890123}`, `{"z":1.50,"\u0079":1E400,"a&":12345678901234567890123}`},
		{`{"a":{"b":1,"c":null},"d":[1]}`, `{"a":{"b":null,"e":{"f":null}},"d":[null]}`, `{"a":{"c":null,"e":{}},"d":[null]}`},
		{`[1]`, `{"a":1,"b":null}`, `{"a":1}`},
		{`{"a":1}`, `[2]`, `[2]`},
		{`{"a":1}`, `null`, `null`},
	} {
		check(t, c[0], patchOf(wire.MergePatch, c[1]), c[2])
	}
}

func TestJSONPatch(t *testing.T) {
	const doc = `{"z": 1.50, "\u0079": ["<\/>"], "": {"a/~": null}}`
	for list, want := range map[string]string{
		`{"op":"add","path":"/y/-","value":1E400},{"op":"remove","path":"//a~1~0"}`:       `{"z":1.50,"\u0079":["<\/>",1E400],"":{}}`,
		`{"op":"move","from":"/z","path":"/z"},{"op":"replace","path":"/","value":0}`:     `{"z":1.50,"\u0079":["<\/>"],"":0}`,
		`{"op":"move","from":"/y","path":""},{"op":"copy","from":"","path":"/0"}`:         `[["<\/>"],"<\/>"]`,
		`{"op":"add","path":"","value":{}},{"op":"add","path":"/<\"\n\ud800é","value":0}`: `{"<\"\u000a\ud800é":0}`,
		`{"op":"test","path":"/none","value":null}`:                                       `precondition_failed: "/none" does not exist`,
		`{"op":"remove","path":"/z"},{"op":"remove","path":"/z"}`:                         "invalid: operation 2 (remove)",
		`{"op":"remove","path":"/y/-"}`:                                                   "invalid: does not exist",
		`{"op":"remove","path":"/y/00"}`:                                                  "invalid: does not exist",
		`{"op":"remove","path":"/y/-0"}`:                                                  "invalid: does not exist",
		`{"op":"add","path":"/y/2","value":0}`:                                            "invalid: from 0 to 1",
		`{"op":"add","path":"/z/a","value":0}`:                                            "invalid: no object or array",
		`{"op":"move","from":"/y","path":"/y/0"}`:                                         "invalid: into itself",
		`{"op":"remove","path":""}`:                                                       "invalid: use DELETE",
		`{"op":"remove","path":"/~2"}`:                                                    "invalid: stray ~",
		`{"op":"add","path":"/a"}`:                                                        `invalid: "value" is missing`,
		`{"op":"test","op":"remove","path":"/z"}`:                                         "invalid: duplicate key",
	} {
		check(t, doc, ops(list), want)
	}
}

func TestTestComparesValues(t *testing.T) {
	for pair, equal := range map[[2]string]bool{
		{"1", "1.0"}: true, {"100", "1e2"}: true, {"0.012", "12E-3"}: true, {"-0", "0.0e7"}: true,
		{"1e999999999", "10e+999999998"}: true, {"1e100000000000000000000", "10e99999999999999999999"}: true,
		{`"é/"`, `"\u00E9\/"`}: true, {`{"a":1,"b":[2]}`, `{"b":[2.0],"a":1}`}: true,
		{"1", "-1"}: false, {"10", "1"}: false, {"9007199254740993", "9007199254740992"}: false,
		{"1e999999999", "1e999999998"}: false, {"1e-999999999", "0"}: false, {"1", `"1"`}: false,
		{`"\ud800"`, `"\ud801"`}: false, {"[]", "{}"}: false, {"[1,2]", "[2,1]"}: false, {`{"a":null}`, `{"b":null}`}: false,
	} {
		want := pair[0]
		if !equal {
			want = "precondition_failed: not the one expected"
		}
		check(t, pair[0], ops(`{"op":"test","path":"","value":`+pair[1]+`}`), want)
	}
}

func TestPublicCases(t *testing.T) {
	for _, c := range testserver.PatchCases(t) {
		got, err := apply(t, string(c.Doc), patchOf(wire.JSONPatch, string(c.Patch)))
		if (err != nil) != (c.Error != "") || c.Expected != nil && !reflect.DeepEqual(decode(t, got), decode(t, string(c.Expected))) {
			t.Errorf("%s on %s: got %s, %v; want %s%s", c.Patch, c.Doc, got, err, c.Expected, c.Error)
		}
	}
}

func decode(t *testing.T, text string) (v any) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&v); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return v
}

func TestTheManualsExamples(t *testing.T) {
	page, err := os.ReadFile("../../docs/documents.md")
	rows := regexp.MustCompile("(?m)^\\| `(\\{.*)` \\| `(.*)` \\| `(.*)` \\|").FindAllStringSubmatch(string(page), -1)
	if len(rows) == 0 {
		t.Fatal("found no examples:", err)
	}
	for _, row := range rows {
		check(t, row[1], patchOf("", row[2]), row[3])
	}
}

func TestASmallResultKeepsNoLargeBuffer(t *testing.T) {
	change, err := Parse(wire.Write{Method: "PATCH", ContentType: wire.MergePatch, Body: `{"a":null}`})
	testserver.Check(t, err)
	body, err := change.Apply(&wire.Revision{Body: []byte(`{"a":"` + strings.Repeat("x", 1<<19) + `"}`)})
	if string(body) != "{}" || cap(body) > 64 || err != nil {
		t.Errorf("got %.20s in %d bytes, %v", body, cap(body), err)
	}
}
