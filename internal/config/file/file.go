// Package file reads and writes picket.yaml, and knows on which line each setting stands.
package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"go.yaml.in/yaml/v3"

	"github.com/picket/picket/wire"
)

// MaxBytes bounds a file.
const MaxBytes = 4 << 20

// File is a configuration that was read from YAML.
type File struct {
	Config wire.Config
	lines  map[string]int // by the keys of a path, joined with NUL
	// checked keeps aliases that loop or multiply from costing more than the file's length.
	checked map[use]bool
	// Mistakes are those that show without a server.
	Mistakes []wire.ConfigRemark
}

// use is a node as a value of one type.
type use struct {
	node *yaml.Node
	as   reflect.Type
}

// Parse reads a file. If that has Mistakes, its Config must not be used.
func Parse(text []byte) *File {
	f := &File{lines: map[string]int{}, checked: map[use]bool{}}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		f.mistake(1, nil, "the file is empty; it begins with version: %d", wire.ConfigVersion)
		return f
	}
	for err == nil {
		if err = decoder.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
			f.mistake(second.Line, nil, "a second document begins here; a file has one")
			return f
		}
	}
	if errors.Is(err, io.EOF) {
		f.check(document.Content[0], reflect.TypeFor[wire.Config](), nil)
		err = document.Decode(&f.Config)
	}
	if err != nil && len(f.Mistakes) == 0 {
		line, detail := 0, strings.TrimPrefix(err.Error(), "yaml: ")
		if match := libraryLine.FindStringSubmatch(detail); match != nil {
			line, _ = strconv.Atoi(match[1])
			detail = match[2]
		}
		if at := pasted.FindIndex(text); at != nil {
			line, detail = 1+bytes.Count(text[:at[0]], []byte("\n")), "it has a no-break space or a code fence, as text that is copied from a page does"
		}
		f.mistake(line, nil, "this is not valid YAML: %s", detail)
	}
	return f
}

var (
	libraryLine = regexp.MustCompile(`line (\d+): (.*)`)
	pasted      = regexp.MustCompile("(?m)^```|\u00a0")
)

// Line returns the line of a path, or of as much of it as the file has.
func (f *File) Line(path []string) int {
	for ; len(path) > 0; path = path[:len(path)-1] {
		if line := f.lines[strings.Join(path, "\x00")]; line != 0 {
			return line
		}
	}
	return 1
}

func (f *File) mistake(line int, path []string, format string, args ...any) {
	f.Mistakes = append(f.Mistakes, wire.ConfigRemark{Path: slices.Clone(path), Line: line, Detail: fmt.Sprintf(format, args...)})
}

// check compares a node with the type that it must fill. It never repeats a value, which may be a misplaced secret.
func (f *File) check(n *yaml.Node, t reflect.Type, path []string) {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if f.checked[use{n, t}] {
		return
	}
	if f.checked[use{n, t}] = true; t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case n.Tag == "!!null" && (kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice):
	case n.Tag == "!!null":
		f.mistake(n.Line, path, "it has no value; give one, or leave the line out")
	case kind == reflect.Struct || kind == reflect.Map:
		f.checkMapping(n, t, path)
	case kind == reflect.Slice && n.Kind != yaml.SequenceNode:
		f.mistake(n.Line, path, "it must be a list, such as [a, b]")
	case kind == reflect.Slice:
		for _, item := range n.Content {
			f.check(item, t.Elem(), path)
		}
	case kind == reflect.String && n.Kind != yaml.ScalarNode:
		f.mistake(n.Line, path, "it must be text; put text that has { or [ in quotes")
	case kind == reflect.String:
		f.checkText(n, path)
	case kind == reflect.Bool && n.Decode(new(bool)) != nil:
		f.mistake(n.Line, path, "it must be true or false")
	case kind != reflect.Bool && (n.Tag != "!!int" || !decimal.MatchString(n.Value)):
		f.mistake(n.Line, path, "it must be a whole number, with no quotes, separators or leading zero")
	}
}

var decimal = regexp.MustCompile(`^(0|[1-9][0-9_]{0,17})$`)

func (f *File) checkText(n *yaml.Node, path []string) {
	if damage := damageOf(n); damage != "" {
		f.mistake(n.Line, path, "%s. If it is meant so, write !!str before it", damage)
	}
}

// damageOf finds what a word processor or a web page does to text, since a scope with such a character is another scope.
func damageOf(n *yaml.Node) string {
	switch {
	case n.Style&yaml.TaggedStyle != 0:
	case n.Style == 0 && strings.IndexAny(n.Value, "“”„‘’") == 0:
		return "it begins with a curly quote, which YAML takes for part of the text; use a straight one"
	case strings.TrimSpace(n.Value) != n.Value || strings.ContainsAny(n.Value, "\u200b\ufeff"):
		return "it begins or ends with a space, perhaps a no-break one, or has an invisible character"
	}
	return ""
}

// markAsMeant tags the text of an export that Parse would take for damaged.
func markAsMeant(n *yaml.Node) {
	if n.Kind == yaml.ScalarNode && damageOf(n) != "" {
		n.Style = yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
	for _, inner := range n.Content {
		markAsMeant(inner)
	}
}

func (f *File) checkMapping(n *yaml.Node, t reflect.Type, path []string) {
	if n.Kind != yaml.MappingNode {
		f.mistake(n.Line, path, "it must be a mapping, with a line such as name: value for each entry")
		return
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Tag == "!!merge" {
			for _, merged := range map[bool][]*yaml.Node{true: value.Content, false: {value}}[value.Kind == yaml.SequenceNode] {
				f.check(merged, t, path)
			}
			continue
		}
		below := append(slices.Clip(path), key.Value)
		if first, twice := seen[key.Value]; twice {
			f.mistake(key.Line, below, "it is given twice; the first is on line %d", first)
		}
		seen[key.Value], f.lines[strings.Join(below, "\x00")] = key.Line, key.Line
		if t.Kind() == reflect.Map {
			f.check(key, t.Key(), path)
			f.check(value, t.Elem(), below)
		} else if field, names := fieldNamed(t, key.Value); field != nil {
			f.check(value, field, below)
		} else {
			f.mistake(key.Line, path, "there is no setting %.40q here; there are: %s", key.Value, strings.Join(names, ", "))
		}
	}
}

func fieldNamed(t reflect.Type, wanted string) (_ reflect.Type, names []string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if names = append(names, name); name == wanted {
			return field.Type, nil
		}
	}
	return nil, names
}

// Format returns an export as YAML, with a comment wherever a secret is left out.
func Format(e wire.ConfigExport) ([]byte, error) {
	var root yaml.Node
	if err := root.Encode(e.Config); err != nil {
		return nil, err
	}
	markAsMeant(&root)
	for _, remark := range e.Omitted {
		key, value := &root, &root
		for _, name := range remark.Path {
			for pair := range slices.Chunk(value.Content, 2) {
				if pair[0].Value == name {
					key, value = pair[0], pair[1]
				}
			}
		}
		key.HeadComment = strings.TrimSpace(key.HeadComment + "\n" + remark.Detail)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&root), encoder.Close())
	return text.Bytes(), err
}

// Schema returns the file's JSON Schema.
func Schema() ([]byte, error) {
	types := huma.NewMapRegistry("#/$defs/", huma.DefaultSchemaNamer)
	root := types.Schema(reflect.TypeFor[wire.Config](), true, "")
	return json.MarshalIndent(map[string]any{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Picket's configuration file", "$ref": root.Ref, "$defs": types.Map(),
	}, "", "  ")
}
