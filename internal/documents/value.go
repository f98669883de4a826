package documents

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// value is a scalar, kept as the text that was sent, or a container. The zero
// value is the gap that a removed member leaves.
type value struct {
	text string
	*container
}

// container is an array, or an object in which keys[i] names items[i].
type container struct {
	object bool
	items  []value
	keys   []key
	gaps   int
	index  map[string]int // finds a key quickly; only large objects have one
}

// key is a member's name, decoded, and its text as it was sent.
type key struct{ name, text string }

const maxSearchedKeys = 16

func (v value) isObject() bool { return v.container != nil && v.object }
func (v value) isArray() bool  { return v.container != nil && !v.object }
func (v value) isString() bool { return strings.HasPrefix(v.text, `"`) }
func (v value) isNumber() bool { return v.text != "" && (v.text[0] == '-' || isDigit(v.text[0])) }
func (v value) isGap() bool    { return v == value{} }

func (c *container) len() int { return len(c.items) - c.gaps }

// find returns the place of an object's member, or -1.
func (c *container) find(name string) int {
	if c.index != nil {
		if i, ok := c.index[name]; ok {
			return i
		}
		return -1
	}
	for i, k := range c.keys {
		if k.name == name && !c.items[i].isGap() {
			return i
		}
	}
	return -1
}

// push appends an item and doubles a full slice. Append grows a long one by a
// quarter, and so would copy a large array many more times.
func push[T any](list []T, item T) []T {
	if len(list) == cap(list) {
		list = slices.Grow(list, max(len(list), 1))
	}
	return append(list, item)
}

func (c *container) addMember(k key, v value) {
	c.keys, c.items = push(c.keys, k), push(c.items, v)
	if c.index != nil {
		c.index[k.name] = len(c.keys) - 1
	} else if len(c.keys) > maxSearchedKeys {
		c.index = make(map[string]int, cap(c.items))
		for i, k := range c.keys {
			if !c.items[i].isGap() {
				c.index[k.name] = i
			}
		}
	}
}

func (c *container) removeMember(i int) {
	delete(c.index, c.keys[i].name)
	c.items[i] = value{}
	c.gaps++
}

func (v value) clone() value {
	if v.container == nil {
		return v
	}
	c := &container{object: v.object, items: make([]value, 0, v.len())}
	for i, item := range v.items {
		if !v.object {
			c.items = append(c.items, item.clone())
		} else if !item.isGap() {
			c.addMember(v.keys[i], item.clone())
		}
	}
	return value{container: c}
}

// extent is a value's length without whitespace, how deep its containers nest,
// and the steps that a walk over it takes.
type extent struct{ bytes, depth, steps int }

func (v value) measure() extent {
	if v.container == nil {
		return extent{bytes: len(v.text), steps: 1}
	}
	e := extent{bytes: len("[]") + max(v.len()-1, 0), depth: 1, steps: 2}
	for i, item := range v.items {
		inner := item.measure()
		e = extent{e.bytes + inner.bytes, max(e.depth, inner.depth+1), e.steps + inner.steps}
		if v.object && !item.isGap() {
			e.bytes += len(v.keys[i].text) + len(":")
			e.steps += 3 + len(v.keys[i].text)/bytesPerStep
		}
	}
	return e
}

func (v value) appendTo(out []byte) []byte {
	if v.container == nil {
		return append(out, v.text...)
	}
	brackets := "[]"
	if v.object {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	start := len(out)
	for i, item := range v.items {
		if item.isGap() {
			continue
		}
		if len(out) > start {
			out = append(out, ',')
		}
		if v.object {
			out = append(append(out, v.keys[i].text...), ':')
		}
		out = item.appendTo(out)
	}
	return append(out, brackets[1])
}

// unquote decodes a valid JSON string. Half a surrogate pair becomes three
// bytes of its own, where encoding/json would make all such halves equal.
func unquote(text string) string {
	text = text[1 : len(text)-1]
	if !strings.Contains(text, `\`) {
		return text
	}
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] != '\\' {
			out = append(out, text[i])
			continue
		}
		if i++; text[i] != 'u' {
			out = append(out, unescaped[strings.IndexByte(escapes, text[i])])
			continue
		}
		r := hexRune(text[i+1:])
		i += 4
		if strings.HasPrefix(text[i+1:], `\u`) {
			if pair := utf16.DecodeRune(r, hexRune(text[i+3:])); pair != utf8.RuneError {
				r, i = pair, i+6
			}
		}
		if utf16.IsSurrogate(r) {
			out = append(out, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}

// hexRune reads four hexadecimal digits, or returns -1.
func hexRune(text string) rune {
	if len(text) < 4 {
		return -1
	}
	n, err := strconv.ParseUint(text[:4], 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}

// newKey is the inverse of unquote, with as few escapes as JSON allows.
func newKey(name string) key {
	out := []byte{'"'}
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = fmt.Appendf(out, `\u%04x`, c)
		case c == 0xed && name[i+1] >= 0xa0:
			out = fmt.Appendf(out, `\u%04x`, 0xd000|int(name[i+1]&0x3f)<<6|int(name[i+2]&0x3f))
			i += 2
		default:
			out = append(out, c)
		}
	}
	return key{name: name, text: string(append(out, '"'))}
}

// quote shows a user's text in an error, escaped and cut short.
func quote(text string) string {
	const most = 80
	if utf8.RuneCountInString(text) > most {
		return fmt.Sprintf("%.*q...", most, text)
	}
	return strconv.Quote(text)
}
