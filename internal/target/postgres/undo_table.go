package postgres

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/picket/picket/wire"
)

// recordedTable is a table as it is now, from sql/undo_table.sql. It has no
// columns if it is gone or keeps no record any more.
type recordedTable struct {
	OID         int64
	Partitioned bool
	Fault       string
	Key         []string
	Triggers    bool // it has some of the user's
	Columns     []presentColumn
	Uniques     []rule
	Checks      []rule
	Children    []foreignKey
	Parents     []foreignKey
	// ScopedByParent says that a row can move to another scope with no change of its own.
	ScopedByParent bool

	resource string
	number   int // tbl in the workspace
}

type presentColumn struct {
	storedColumn
	Derived, Identity         bool // generated, and an identity that an UPDATE cannot set
	Ignored, Omitted, Scoping bool
	// Backfill is what rows got that were there when the column was added. If Filled, that is not known.
	Backfill *string
	Filled   bool
}

// rule is a check constraint, or a unique index on Terms. Where and Terms are SQL.
type rule struct {
	Name    string
	Where   string
	Terms   []string
	Columns []string
}

type foreignKey struct {
	Name          string
	Child, Parent keySide
	// OnDelete and OnUpdate mean that such a change of the parent writes to its children, and Deletes that a delete deletes them.
	OnDelete, OnUpdate, Deletes bool
}

// keySide is one of the tables of a foreign key. Resource is empty unless it keeps a record, which began at the change Since.
type keySide struct {
	OID         int64
	Name        string
	Partitioned bool
	Resource    string
	Since       int64
	Columns     []string
}

// only names a table without those that inherit from it, which its triggers and keys do not cover.
func only(name string, partitioned bool) string {
	if partitioned {
		return name
	}
	return "ONLY " + name
}

func (k keySide) from() string        { return only(k.Name, k.Partitioned) }
func (t *recordedTable) from() string { return only(t.resource, t.Partitioned) }

// unusable says why nothing in the table can be taken back, if that is so.
func (t *recordedTable) unusable() string {
	switch {
	case t.Columns == nil:
		return "the table was dropped or renamed, or keeps no record any more"
	case t.Fault != "":
		return t.Fault + "; run picket protect for it again"
	case len(t.Key) == 0:
		return "the table has no key any more"
	}
	return ""
}

// positions returns where some columns are in a row, counting from 1 as SQL does.
func (t *recordedTable) positions(names []string) []int {
	positions := make([]int, len(names))
	for i, name := range names {
		positions[i] = 1 + slices.IndexFunc(t.Columns, func(c presentColumn) bool { return c.Name == name })
	}
	return positions
}

// where returns the positions of the columns that pass a test.
func (t *recordedTable) where(test func(presentColumn) bool) (positions []int) {
	for i, c := range t.Columns {
		if test(c) {
			positions = append(positions, i+1)
		}
	}
	return positions
}

// knows reports whether rows hold the values of all these columns.
func (t *recordedTable) knows(names []string) bool {
	return !slices.ContainsFunc(t.positions(names), func(p int) bool { return p == 0 || t.Columns[p-1].Omitted || t.Columns[p-1].Virtual })
}

// value is the SQL for one column of a row, in that column's type.
func (t *recordedTable) value(row string, position int) string {
	return fmt.Sprintf("(%s[%d])::%s", row, position, t.Columns[position-1].Type)
}

// typed is a select list with some columns of a row, under their names.
func (t *recordedTable) typed(row string, names []string) string {
	return joined(names, ", ", func(i int, name string) string {
		return t.value(row, t.positions(names)[i]) + " AS " + identifier(name)
	})
}

// hasKey is the condition that the table's row t has the key of a row.
func (t *recordedTable) hasKey(row string) string {
	return joined(t.positions(t.Key), " AND ", func(i, position int) string { return "t." + identifier(t.Key[i]) + " = " + t.value(row, position) })
}

// text is the SQL for a column of the table's row t as the record would have it.
func (c presentColumn) text() string {
	switch name := "t." + identifier(c.Name); {
	case c.Omitted || c.Virtual:
		return "NULL"
	case strings.HasPrefix(c.Type, "reg"):
		return fmt.Sprintf("CASE num_nulls(%[1]s) WHEN 0 THEN pg_temp.picket_text(%[1]s) END", name)
	default:
		return fmt.Sprintf(`CASE num_nulls(%[1]s) WHEN 0 THEN concat(%[1]s) COLLATE "default" END`, name)
	}
}

func joined[T any](items []T, separator string, write func(int, T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = write(i, item)
	}
	return strings.Join(texts, separator)
}

// named returns some columns of a row.
func (t *recordedTable) named(row fields, positions []int) wire.Row {
	if row == nil || len(positions) == 0 {
		return nil
	}
	values := wire.Row{}
	for _, p := range positions {
		values[t.Columns[p-1].Name] = row[p-1]
	}
	return values
}

// sum identifies some values of a table, and is nil where there is no row.
func (t *recordedTable) sum(values fields) any {
	if values == nil {
		return nil
	}
	text := binary.AppendUvarint(nil, uint64(t.number))
	for _, value := range values {
		if value == nil {
			text = append(text, 0)
		} else {
			text = append(binary.AppendUvarint(text, uint64(len(*value))+1), *value...)
		}
	}
	sum := sha256.Sum256(text)
	return [16]byte(sum[:16])
}

// fitting turns rows of an earlier layout into rows of the table as it is now.
type fitting struct {
	*layout
	table *recordedTable
	// source has, for each present column, its index in the layout, or -1.
	source []int
	key    []int
	// broken says why no change of this layout can be taken back, and partial why no insert or delete can.
	broken, partial string
	// lost says, for an index in the layout, why a change of that column cannot be taken back.
	lost map[int]string
}

func fit(l *layout, t *recordedTable) *fitting {
	f := &fitting{layout: l, table: t, broken: t.unusable(), lost: map[int]string{}}
	if f.broken != "" {
		return f
	}
	for i, old := range l.Columns {
		if l.has(old) {
			f.lost[i] = fmt.Sprintf("the column %s has since been dropped", identifier(old.Name))
		}
	}
	for _, c := range t.Columns {
		named := slices.IndexFunc(l.Columns, func(old storedColumn) bool { return old.Name == c.Name })
		i := named
		if l.Table == t.OID {
			i = slices.IndexFunc(l.Columns, func(old storedColumn) bool { return old.Number == c.Number })
		}
		var why string
		switch {
		case named >= 0 && named != i:
			i, why = named, "has since been replaced by another of that name"
		case c.Virtual:
			delete(f.lost, i)
			i = -1
		case i < 0:
			if c.Filled {
				why = "was added since, and the value that this row would have in it is not known"
			}
		case c.Omitted != slices.Contains(l.Omitted, l.Columns[i].Name):
			why = "is omitted from the record, or was at the time"
		case c.Type != l.Columns[i].Type && (!isText(c.Type) || !isText(l.Columns[i].Type)):
			why = fmt.Sprintf("has since changed its type from %s to %s", l.Columns[i].Type, c.Type)
		default:
			delete(f.lost, i)
		}
		if why != "" {
			f.partial = fmt.Sprintf("the column %s %s", identifier(c.Name), why)
			if i >= 0 {
				f.lost[i], i = f.partial, -1
			}
		}
		f.source = append(f.source, i)
	}
	for _, p := range t.positions(t.Key) {
		if i := f.source[p-1]; i < 0 || len(l.Key) != len(t.Key) || !slices.Contains(l.Key, l.Columns[i].Name) {
			f.broken = "the table's key, or the type of a column in it, has since changed"
		}
		f.key = append(f.key, p-1)
	}
	return f
}

// isText reports whether a type keeps any text as it is.
func isText(name string) bool {
	return name == "text" || strings.HasPrefix(name, "character varying") && !strings.HasSuffix(name, "]")
}

func (f *fitting) present(row fields) fields {
	if row == nil {
		return nil
	}
	fitted := make(fields, len(f.source))
	for i, source := range f.source {
		if c := f.table.Columns[i]; source >= 0 {
			fitted[i] = row[source]
		} else if !c.Omitted {
			fitted[i] = c.Backfill
		}
	}
	return fitted
}

func (f *fitting) slot(row fields) any {
	if row == nil {
		return nil
	}
	key := make(fields, len(f.key))
	for i, index := range f.key {
		key[i] = row[index]
	}
	return f.table.sum(key)
}

// problem says why a change cannot be taken back, given its rows in the old layout and the omitted columns that it changed.
func (f *fitting) problem(before, after fields, omitted []string) string {
	switch {
	case before != nil && len(omitted) > 0:
		return fmt.Sprintf("the value of %s is needed, and is omitted from the record", identifier(omitted[0]))
	case before == nil || after == nil:
		return f.partial
	}
	for i := range before {
		if why := f.lost[i]; why != "" && !sameValue(before[i], after[i]) {
			return why
		}
	}
	return ""
}

// problemOfCopying says why a change of key cannot be taken back by deleting the row and inserting it again.
func (f *fitting) problemOfCopying() string {
	if len(f.Omitted) > 0 {
		return fmt.Sprintf("the row must be deleted and inserted to get its key back, and %s is omitted from the record", identifier(f.Omitted[0]))
	}
	return f.partial
}
