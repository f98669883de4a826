package tables

import (
	"context"
	"fmt"

	"github.com/picket/picket/internal/ledger"
)

// Mover implements what ledger.Movable adds to a ledger.
type Mover struct {
	// Transact runs fn in a transaction of the ledger's writer, and commits it.
	Transact func(ctx context.Context, fn func(Query) error) error
}

// SetResidence records whether this copy is the one to use.
func (m Mover) SetResidence(ctx context.Context, r ledger.Residence) error {
	return m.Transact(ctx, func(query Query) error {
		_, err := query(ctx, "UPDATE residence SET state = $1, move = $2, peer = $3", r.State, r.Move, r.Peer)
		return err
	})
}

// Clear deletes every row, a part at a time.
func (m Mover) Clear(ctx context.Context) error {
	for _, table := range contents {
		sql := fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %[2]s FROM %[1]s ORDER BY %[2]s LIMIT %[3]d) RETURNING 1", table.name, table.key, 10*table.page)
		for more := true; more; {
			err := m.Transact(ctx, func(query Query) error {
				rows, err := query(ctx, sql)
				more = len(rows) > 0
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Residence says whether this copy is the one to use.
func (r Reader) Residence(ctx context.Context) (ledger.Residence, error) {
	rows, err := r.Query(ctx, "SELECT state, move, peer FROM residence")
	if err != nil {
		return ledger.Residence{}, err
	}
	if len(rows) != 1 {
		return ledger.Residence{}, fmt.Errorf("%w: it does not say whether it was moved. Restore it from a backup", ledger.ErrDamaged)
	}
	return ledger.Residence{State: rows[0].Text(0), Move: rows[0].Text(1), Peer: rows[0].Text(2)}, nil
}

// contents lists the tables that a move copies. Each one's key is its first columns.
var contents = []struct {
	name, columns, key, params string
	keyColumns, page           int
	read                       func(Row) (any, error)
}{
	{"records", RecordColumns, "kind, key", "$1, $2", 2, page, func(r Row) (any, error) {
		record := ledger.Record{Kind: r.Text(0), Key: r.Text(1), Value: r.Bytes(2)}
		if r[3] != nil {
			record.Ended = r.Time(3)
		}
		return record, nil
	}},
	{"events", EventColumns, "seq", "$1", 1, page, func(r Row) (any, error) { return r.Event() }},
	{"revisions", RevisionColumns + ", body", "path, revision", "$1, $2", 2, 100, func(r Row) (any, error) { return r.Revision(), nil }},
	{"receipts", ReceiptColumns, "key, path", "$1, $2", 2, page, func(r Row) (any, error) { return r.Receipt(), nil }},
}

// Dump calls fn for every row. Nothing may write meanwhile.
func (r Reader) Dump(ctx context.Context, fn func(row any) error) error {
	for _, table := range contents {
		var where string
		var after []any
		for more := true; more; {
			rows, err := r.Query(ctx, fmt.Sprintf("SELECT %s FROM %s %s ORDER BY %s LIMIT %d", table.columns, table.name, where, table.key, table.page), after...)
			if err != nil {
				return err
			}
			for _, row := range rows {
				value, err := table.read(row)
				if err == nil {
					err = fn(value)
				}
				if err != nil {
					return err
				}
				after = row[:table.keyColumns]
			}
			where, more = "WHERE ("+table.key+") > ("+table.params+")", len(rows) == table.page
		}
	}
	return nil
}

// Serve opens a ledger, and refuses one that was moved away or has not finished arriving.
func Serve(ctx context.Context, open func(context.Context, string) (ledger.Movable, error), location string) (ledger.Ledger, error) {
	l, err := open(ctx, location)
	if err != nil {
		return nil, err
	}
	residence, err := l.Residence(ctx)
	if err == nil {
		if err = residence.Check(); err == nil {
			return l, nil
		}
		err = fmt.Errorf("%s: %w", l.Location(), err)
	}
	_ = l.Close()
	return nil, err
}
