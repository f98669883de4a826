package postgres

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/picket/picket/wire"
)

// fields is a row: the text of each column, or nil for NULL. It is itself nil where there is no row.
type fields []*string

// layout is what a table looked like when a change was made, as picket.layout wrote it.
type layout struct {
	Resource string
	Table    int64 // its OID, which a dump does not keep
	Key      []string
	Omitted  []string
	Columns  []storedColumn
}

type storedColumn struct {
	Name    string
	Number  int // stays the same when the column is renamed
	Type    string
	Virtual bool // computed when it is read, so a trigger sees no value
}

// layouts remembers the layouts that it has read.
type layouts map[string]*layout

func (known layouts) read(text string) (*layout, error) {
	if known[text] == nil {
		l := new(layout)
		if err := json.Unmarshal([]byte(text), l); err != nil {
			return nil, fmt.Errorf("the record is damaged: a change has no list of columns: %w", err)
		}
		known[text] = l
	}
	return known[text], nil
}

// has reports whether rows of this layout hold a column's value.
func (l *layout) has(c storedColumn) bool { return !c.Virtual && !slices.Contains(l.Omitted, c.Name) }

var errDamagedRow = errors.New("the record is damaged: a row does not fit its list of columns")

// split takes apart the text that PostgreSQL gives a row, such as (1,,"a ""b""").
func (l *layout) split(text *string) (fields, error) {
	if text == nil {
		return nil, nil
	}
	rest, ok := strings.CutPrefix(*text, "(")
	row := make(fields, len(l.Columns))
	for i := range row {
		if quoted, is := strings.CutPrefix(rest, `"`); is {
			var value strings.Builder
			for {
				// A quote or a backslash in the value is doubled.
				end := strings.IndexAny(quoted, `"\`)
				if end < 0 || end+1 == len(quoted) {
					return nil, errDamagedRow
				}
				value.WriteString(quoted[:end])
				if quoted[end+1] != quoted[end] {
					rest = quoted[end+1:]
					break
				}
				value.WriteByte(quoted[end])
				quoted = quoted[end+2:]
			}
			row[i] = new(value.String())
		} else if end := strings.IndexAny(rest, ",)"); end > 0 {
			row[i], rest = new(rest[:end]), rest[end:]
		}
		if i < len(row)-1 && ok {
			rest, ok = strings.CutPrefix(rest, ",")
		}
	}
	if !ok || rest != ")" {
		return nil, errDamagedRow
	}
	return row, nil
}

// named returns those of a row's values that the record holds.
func (l *layout) named(row fields) wire.Row {
	if row == nil {
		return nil
	}
	values := wire.Row{}
	for i, c := range l.Columns {
		if l.has(c) {
			values[c.Name] = row[i]
		}
	}
	return values
}

// names returns the columns that the record holds, in the order of the table rather than of a partition.
func (l *layout) names() (names []string) {
	for _, c := range slices.SortedStableFunc(slices.Values(l.Columns), func(a, b storedColumn) int { return a.Number - b.Number }) {
		if l.has(c) {
			names = append(names, c.Name)
		}
	}
	return names
}

func sameValue(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b }

func operation[T any](before, after []T) string {
	switch {
	case before == nil:
		return wire.Insert
	case after == nil:
		return wire.Delete
	}
	return wire.Update
}

func (l *layout) splitBoth(beforeText, afterText *string) (before, after fields, err error) {
	if before, err = l.split(beforeText); err != nil {
		return nil, nil, err
	}
	if after, err = l.split(afterText); err == nil && before == nil && after == nil {
		err = errDamagedRow
	}
	return before, after, err
}
