package cli

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// shownRunes is how much of a value is printed without --full.
const shownRunes = 160

// diff prints changes, with a heading wherever the grant or the transaction is another.
type diff struct {
	*printer
	full bool

	target, transaction string
	executor            string
	epoch               fence.Epoch
}

var opSigns = map[string]string{wire.Insert: "+", wire.Update: "~", wire.Delete: "-"}

func (d *diff) change(c wire.Change) {
	if c.Target != d.target || c.Epoch != d.epoch || c.Executor != d.executor {
		if d.target, d.epoch, d.executor, d.transaction = c.Target, c.Epoch, c.Executor, ""; c.Epoch == 0 {
			d.line("\nAn outside token of %s, at %s", c.Executor, c.Target)
		} else {
			d.line("\nEpoch %d of %s, at %s", c.Epoch, c.Executor, c.Target)
		}
	}
	if c.Transaction != d.transaction {
		d.transaction = c.Transaction
		d.line("@@ transaction %s, %s", c.Transaction, stamp(c.Time))
	}
	undone := ""
	if c.UndoneBy != 0 {
		undone = "  (undone by epoch " + strconv.FormatInt(int64(c.UndoneBy), 10) + ")"
	}
	if c.Target == wire.DocumentsReceiver {
		d.line("%s %s revision %d%s", opSigns[c.Op], c.Resource, c.Revision, undone)
		d.document(c)
		return
	}
	d.row(c, undone)
}

// row prints the columns of a row that differ, with a remark after its key.
func (d *diff) row(c wire.Change, remark string) {
	d.line("%s %s %s%s", opSigns[c.Op], c.Resource, d.pairs(c.Key), remark)
	for _, column := range c.Columns {
		old, hasOld := c.Old[column]
		now, hasNew := c.New[column]
		if _, inKey := c.Key[column]; hasOld && hasNew && sameText(old, now) || inKey && c.Op != wire.Update {
			continue
		}
		before, after := rowValue(old), rowValue(now)
		if !hasOld {
			before = ""
		}
		if !hasNew {
			after = ""
		}
		d.values(column, before, after)
	}
	if len(c.Omitted) > 0 {
		d.line("    ? %s: never recorded", join(c.Omitted))
	}
}

func sameText(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

var plainValue = regexp.MustCompile(`^[\pL\pN_@.:+/-]+( [\pL\pN_@.:+/-]+)*$`)

// rowValue quotes any text that could be taken for NULL, for nothing, or for something around it.
func rowValue(value *string) string {
	switch {
	case value == nil:
		return "NULL"
	case plainValue.MatchString(*value) && *value != "NULL":
		return *value
	}
	return strconv.Quote(*value)
}

// pairs shows a few columns on one line.
func (d *diff) pairs(r wire.Row) string {
	var parts []string
	for _, column := range slices.Sorted(maps.Keys(r)) {
		parts = append(parts, column+"="+d.clip(rowValue(r[column]), 0))
	}
	return strings.Join(parts, ", ")
}

// values prints what a place had before and has after. An empty one is absent. Long
// values are cut around their first difference, so that the two lines never look the same.
func (d *diff) values(place, before, after string) {
	same := 0
	for a, b := []rune(before), []rune(after); same < min(len(a), len(b)) && a[same] == b[same]; {
		same++
	}
	if place != "" {
		place += ": "
	}
	if before != "" {
		d.line("    - %s%s", d.clip(place, 0), d.clip(before, same))
	}
	if after != "" {
		d.line("    + %s%s", d.clip(place, 0), d.clip(after, same))
	}
}

// clip shortens a long text to a part that includes the rune at an offset.
func (d *diff) clip(text string, offset int) string {
	runes := []rune(text)
	if d.full || len(runes) <= shownRunes {
		return text
	}
	lead := ""
	if offset > shownRunes/2 {
		lead, runes = "…", runes[offset-shownRunes/4:]
	}
	if len(runes) > shownRunes {
		return lead + string(runes[:shownRunes]) + "… (--full shows it all)"
	}
	return lead + string(runes)
}

func (d *diff) document(c wire.Change) {
	if len(c.Omitted) > 0 {
		d.line("    ? its revisions have been pruned")
		return
	}
	body := func(r wire.Row) json.RawMessage {
		if text := r[wire.DocumentBody]; text != nil {
			return json.RawMessage(*text)
		}
		return nil
	}
	d.members("", body(c.Old), body(c.New))
}

var escapePointer = strings.NewReplacer("~", "~0", "/", "~1")

// members prints where two JSON values differ, each place by its JSON Pointer.
func (d *diff) members(pointer string, before, after json.RawMessage) {
	if bytes.Equal(before, after) {
		return
	}
	var old, now map[string]json.RawMessage
	if json.Unmarshal(before, &old) != nil || json.Unmarshal(after, &now) != nil || old == nil || now == nil {
		if a, b := compact(before), compact(after); a != b {
			d.values(pointer, a, b)
		}
		return
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d.members(pointer+"/"+escapePointer.Replace(name), old[name], now[name])
	}
}

// compact gives a value one spelling, whichever spaces and escapes its writer chose.
func compact(value json.RawMessage) string {
	var b bytes.Buffer
	if json.Compact(&b, value) != nil {
		return string(value)
	}
	return jsonEscape.ReplaceAllStringFunc(b.String(), unescape)
}

// jsonEscape matches one escaped character, which may be a surrogate pair.
var jsonEscape = regexp.MustCompile(`\\(u[dD][89abAB]..\\u[dD][c-fC-F]..|u....|.)`)

// unescape returns the character itself, unless JSON must escape it.
func unescape(escape string) string {
	var char string
	if json.Unmarshal([]byte(`"`+escape+`"`), &char) != nil || char == "\ufffd" { // half a surrogate pair
		return escape
	}
	if char >= " " && char != `"` && char != `\` {
		return char
	}
	quoted, _ := json.Marshal(char) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}
