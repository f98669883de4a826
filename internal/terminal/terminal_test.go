package terminal_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/internal/testserver"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"drafts/17 é 日本 👩\u200d💻":  "drafts/17 é 日本 👩\u200d💻",
		"\x1b[2Jgone":              `\x1b[2Jgone`,
		"a\r\nb\tc\x7f":            `a\r\nb\tc\x7f`,
		"\u009b31m":                `\u009b31m`,
		"\u202egnp\u2066\u2028":    `\u202egnp\u2066\u2028`,
		"bad\xff\x9b":              `bad\xff\x9b`,
		"hidden\U000e0041\u200b\a": `hidden\U000e0041\u200b\a`,
	} {
		testserver.Equal(t, "Line", terminal.Line(text), want)
	}
	testserver.Equal(t, "Text", terminal.Text("a\n\tb\r"), "a\n\tb\\r")
}

func TestSprintfEscapesArgumentsAndKeepsSecrets(t *testing.T) {
	got := terminal.Sprintf("%s %v %d %s\n", fence.Scope("a\x1b"), errors.New("b\n"), 3, fence.Grant("7.hunter2"))
	testserver.Equal(t, "Sprintf", got, `a\x1b b\n 3 7.[secret]`+"\n")
}

func TestJSONKeepsTheValue(t *testing.T) {
	const value = "é\u009b\u202e\U000e0041\x7f"
	escaped := terminal.JSON([]byte(`"` + value + "\"\r\n"))
	testserver.Equal(t, "JSON", string(escaped), `"é\u009b\u202e\udb40\udc41\u007f"`+"\n")
	var back string
	if err := json.Unmarshal(escaped, &back); err != nil || back != value {
		t.Errorf("decoded %q, %v", back, err)
	}
}

func TestQuote(t *testing.T) {
	for text, want := range map[string]string{"drafts/17": "drafts/17", "": "''", "it's $(x)": `'it'\''s $(x)'`, "a\n": "'a\n'"} {
		testserver.Equal(t, "Quote", terminal.Quote(text), want)
	}
}
