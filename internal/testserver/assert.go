package testserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Is ends the test unless err is, or wraps, want, and has all the phrases.
func Is(t testing.TB, err, want error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
	Contains(t, fmt.Sprint(err), phrases...)
}

// Fails ends the test unless err is an error with all the phrases.
func Fails(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one that says %q", phrases)
	}
	Contains(t, err.Error(), phrases...)
}

// Contains ends the test unless text has all the phrases.
func Contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("no %q in:\n%s", phrase, text)
		}
	}
}

// Omits ends the test if text has any of the phrases.
func Omits(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Fatalf("found %q in:\n%s", phrase, text)
		}
	}
}

// Equal ends the test unless the values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// Matches returns the first group of each match in a file. It ends the test if there is none.
func Matches(t testing.TB, path, pattern string) (found []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	Check(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("%s has no %s", path, pattern)
	}
	return found
}

// Blocks returns a Markdown page's fenced blocks in one language.
func Blocks(t testing.TB, path, language string) []string {
	return Matches(t, path, "(?s)```"+language+"\n(.*?)```")
}

// PatchCase is a case of github.com/json-patch/json-patch-tests.
type PatchCase struct {
	Comment, Error       string
	Doc, Patch, Expected json.RawMessage
	Disabled             bool
}

// PatchCases returns those that are not disabled, or skips the test if there is no copy beside the repository.
func PatchCases(t testing.TB) (all []PatchCase) {
	files, _ := filepath.Glob("../../../shared/data/json-patch/*tests.json")
	if len(files) == 0 {
		t.Skip("the json-patch-tests files are not beside this checkout")
	}
	for _, file := range files {
		var cases []PatchCase
		text, err := os.ReadFile(file)
		Check(t, errors.Join(err, json.Unmarshal(text, &cases)))
		all = append(all, slices.DeleteFunc(cases, func(c PatchCase) bool { return c.Disabled })...)
	}
	Equal(t, "cases", len(all), 108)
	return all
}
