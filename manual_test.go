package picket_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A link must reach a file, its heading, and the test that its title names.
func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`(?m)(?:\]\(|^\[\w+\]: )([^)#\s]*)(?:#([\w-]+))?(?: "(.*)")?`)
	for _, page := range append(ok(filepath.Glob("docs/*.md"))(t), "README.md") {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(string(ok(os.ReadFile(page))(t)), "")
		for _, m := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, test := page, m[2], m[3]
			if m[1] != "" {
				file = filepath.Join(filepath.Dir(page), m[1])
			}
			if strings.Contains(m[1], "://") {
				continue
			}
			_, err := os.Stat(file)
			text, _ := os.ReadFile(file) // a folder has none
			if err != nil || anchor != "" && !slices.Contains(anchors(string(text)), anchor) || !strings.Contains(string(text), test) {
				t.Errorf("%s: %s leads nowhere", page, m[0])
			}
		}
	}
}

func anchors(page string) (found []string) {
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return found
}
