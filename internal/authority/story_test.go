package authority_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
)

// TestStories runs testdata/*.story. A line that starts with "=" begins a story in a
// new world, with the workers A, B and C and with op, who has every other role.
// Each other line is
//
//	SUBJECT VERB ARGUMENT… NAME=VALUE… [-> OUTCOME]
//
// where the outcome is a code or other word, and "ok" if left out. After each line
// the witness and the targets answer, unless they are down or stalled.
func TestStories(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.story")
	if len(files) == 0 {
		t.Fatal("no stories")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, story := range strings.Split("\n"+string(text), "\n= ")[1:] {
			title, body, _ := strings.Cut(story, "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".story")+"/"+title, func(t *testing.T) { tell(t, body) })
		}
	}
}

func tell(t *testing.T, body string) {
	w := newWorld(t)
	for text := range strings.Lines(body) {
		text, _, _ = strings.Cut(text, "#")
		sentence, want, _ := strings.Cut(text, "->")
		words := strings.Fields(sentence)
		if len(words) == 0 {
			continue
		}
		t.Log(strings.TrimSpace(text))
		if want = strings.Join(strings.Fields(want), " "); want == "" {
			want = "ok"
		}
		err := w.run(parseLine(t, words))
		if got := outcome(err); got != want {
			t.Fatalf("got %q, want %q (%v)", got, want, err)
		}
		w.settle()
	}
}

func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	if code := fence.CodeOf(err); code != "" {
		return string(code)
	}
	return err.Error()
}

// said turns an observation into a line's outcome.
func said(words ...string) error {
	if len(words) == 0 {
		return errors.New("none")
	}
	return errors.New(strings.Join(words, " "))
}

type line struct {
	t             testing.TB
	subject, verb string
	args          []string
	named         map[string]string
}

func parseLine(t testing.TB, words []string) line {
	l := line{t: t, subject: words[0], verb: words[1], named: map[string]string{}}
	for _, word := range words[2:] {
		if name, value, ok := strings.Cut(word, "="); ok {
			l.named[name] = value
		} else {
			l.args = append(l.args, word)
		}
	}
	return l
}

func (l line) arg(i int) string {
	if i < len(l.args) {
		return l.args[i]
	}
	return ""
}

func (l line) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil && text != "" {
		l.t.Fatal(err)
	}
	return d
}

func (l line) millis(name string) int64 { return l.duration(l.named[name]).Milliseconds() }

func (l line) number(name string) int64 {
	n, _ := strconv.ParseInt(l.named[name], 10, 64)
	return n
}
