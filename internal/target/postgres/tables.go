package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
)

// maxTables bounds a list of tables.
const maxTables = 5000

// keyedTable is a table with its primary key, and with the foreign keys that every row has.
type keyedTable struct {
	Resource     string
	Schema, Name string
	Key          []string
	References   []reference
}

// reference is a foreign key that is validated and whose columns cannot be NULL.
type reference struct {
	Parent              string
	Cascades            bool
	Columns, Referenced []string
}

// keyedTables lists the tables of a schema, or with nil those of every schema.
func keyedTables(ctx context.Context, tx pgx.Tx, schema *string) ([]keyedTable, error) {
	rows, _ := tx.Query(ctx, sqlFile("keys"), schema, maxTables+1)
	tables, err := pgx.CollectRows(rows, pgx.RowToStructByPos[keyedTable])
	if len(tables) > maxTables {
		return nil, fence.Errorf(fence.TooLarge, "there are more than %d tables, which is too many to list; protect them by name", maxTables)
	}
	return tables, err
}

// Tables implements [target.Catalog].
func (t *Target) Tables(ctx context.Context, pattern string) (prefix string, tables []target.Table, err error) {
	malformed := fence.Errorf(fence.Invalid, `%.200q names no schema; write it as in SQL, such as public.* or "Sales".*`, pattern)
	err = t.inFence(ctx, func(tx pgx.Tx) error {
		var schema string
		var parts int
		err := tx.QueryRow(ctx, `SELECT name[1], quote_ident(name[1]) || '.', cardinality(name) FROM parse_ident($1) name`,
			strings.TrimSuffix(pattern, ".*")).Scan(&schema, &prefix, &parts)
		if strings.HasPrefix(pgconnect.State(err), "22") || parts > 1 {
			return malformed
		} else if err != nil {
			return err
		}
		found, err := keyedTables(ctx, tx, &schema)
		for _, table := range found {
			tables = append(tables, target.Table{Resource: table.Resource, Name: table.Name})
		}
		return err
	})
	return prefix, tables, err
}
