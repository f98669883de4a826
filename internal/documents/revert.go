package documents

import (
	"bytes"
	"strings"

	"github.com/picket/picket/wire"
)

// clash is the place where a document no longer has what a change left. A gap stands for an absent value.
type clash struct {
	pointer   string
	left, now value
}

// revert returns the body now without the change from before to after. Nil is an absent document.
//
// If nobody has changed it since, that is before, byte for byte. Otherwise each member that the
// change touched is restored, at any depth of objects, and every other member stays as it is
// now. An array counts as one value. The error is that of a stored body which cannot be parsed.
func revert(now, before, after []byte) ([]byte, *clash, error) {
	if bytes.Equal(now, after) {
		return before, nil, nil
	}
	if bytes.Equal(before, after) {
		return now, nil, nil
	}
	var values [3]value
	for i, body := range [][]byte{now, before, after} {
		if body == nil {
			continue
		}
		var err error
		if values[i], err = parse("a stored document", string(body), 0); err != nil {
			return nil, nil, err
		}
	}
	result, c := revertValue(values[0], values[1], values[2])
	if c != nil || result.isGap() {
		return nil, c, nil
	}
	return result.appendTo(nil), nil, nil
}

var escapeToken = strings.NewReplacer("~", "~0", "/", "~1")

// revertValue changes now in place.
func revertValue(now, before, after value) (value, *clash) {
	if !now.isObject() || !before.isObject() || !after.isObject() {
		switch {
		case same(before, after):
			return now, nil
		case same(now, after):
			return before, nil
		}
		return now, &clash{left: after, now: now}
	}
	keys := before.keys
	for _, k := range after.keys {
		if before.find(k.name) < 0 {
			keys = append(keys, k)
		}
	}
	for _, k := range keys {
		restored, c := revertValue(now.member(k.name), before.member(k.name), after.member(k.name))
		switch at := now.find(k.name); {
		case c != nil:
			c.pointer = "/" + escapeToken.Replace(k.name) + c.pointer
			return now, c
		case at >= 0 && restored.isGap():
			now.removeMember(at)
		case at >= 0:
			now.items[at] = restored
		case !restored.isGap():
			now.addMember(k, restored)
		}
	}
	return now, nil
}

// member returns an object's member, or a gap.
func (c *container) member(name string) value {
	if at := c.find(name); at >= 0 {
		return c.items[at]
	}
	return value{}
}

// same reports whether two values differ only in whitespace and the order of members.
// Numbers and strings are compared as they were written, since Picket never rewrites them.
func same(a, b value) bool {
	if a.container == nil || b.container == nil {
		return a == b
	}
	if a.object != b.object || a.len() != b.len() {
		return false
	}
	for i, item := range a.items {
		if a.object && !same(item, b.member(a.keys[i].name)) || !a.object && !same(item, b.items[i]) {
			return false
		}
	}
	return true
}

// shownBytes bounds each value that a conflict shows.
const shownBytes = 1000

// conflict describes a clash. Its one column is the JSON Pointer of the place, or body for the whole document.
func (c *clash) conflict() wire.Conflict {
	column, detail := c.pointer, "someone else has changed this member since"
	if column == "" {
		column, detail = wire.DocumentBody, "someone else has changed the document since"
	}
	show := func(v value) wire.Row {
		if v.isGap() {
			return wire.Row{column: nil}
		}
		text := string(v.appendTo(nil))
		if len(text) > shownBytes {
			text = strings.ToValidUTF8(text[:shownBytes], "") + "…"
		}
		return wire.Row{column: &text}
	}
	if len(column) > shownBytes {
		column = column[:shownBytes] + "…"
	}
	column = strings.ToValidUTF8(column, "\ufffd")
	return wire.Conflict{Left: show(c.left), Now: show(c.now), Detail: detail}
}
