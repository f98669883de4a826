package sqlite

import (
	"context"

	"github.com/picket/picket/internal/ledger/tables"
)

// vacancy is a range of keys of which the table receipts has none. Most keys rise
// with time, so one query shows that many in a row are new. The zero value is empty.
type vacancy struct{ from, to string } // to is excluded

const afterAllKeys = "\xff" // which no UTF-8 has

func (v *vacancy) has(key string) bool { return v.from <= key && key < v.to }

// seek moves the range to start at a key. It is empty if the table has that key.
func (v *vacancy) seek(c *conn, key string) error {
	*v = vacancy{}
	rows, err := c.query(context.Background(), "SELECT key FROM receipts WHERE key >= $1 ORDER BY key LIMIT 1", key)
	switch {
	case err != nil:
	case len(rows) == 0:
		*v = vacancy{key, afterAllKeys}
	default:
		*v = vacancy{key, rows[0].Text(0)}
	}
	return err
}

// exclude shrinks the range so that it has none of these keys. Call it for every receipt that goes into the table.
func (v *vacancy) exclude(receipts []tables.Row) {
	for _, row := range receipts {
		if key := row.Text(0); v.has(key) {
			v.from = key + "\x00"
		}
	}
}
