package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// recording is how a protection keeps a record. Its exported fields and methods are for sql/record_guard.sql.
type recording struct {
	resource                  string
	Scoping, Ignored, Omitted []string
	Partitioned               bool
}

// Table is the SQL for the protected table's OID. It finds the table by its guard, and so survives a rename and a dump.
func (r recording) Table() string {
	return fmt.Sprintf("picket.planned_table('picket.%s')", guardName(r.resource))
}

func (r recording) ShapeArguments() string {
	return fmt.Sprintf("%s, %s, %s", literal(r.resource), names(r.Omitted), r.Table())
}

// Text is the SQL for the text of OLD or NEW. Pinning settings takes time, so it is done only where the table's types need it.
func (r recording) Text(row string) string {
	return fmt.Sprintf(`CASE picket.planned_settings(%s) WHEN 'none' THEN textin(record_out(%[2]s))
            WHEN 'dates' THEN picket.dated_text(%[2]s) ELSE picket.pinned_text(%[2]s) END`, r.Table(), row)
}

// planRecord checks what a protection asks of the record, given the table's columns that decide a row's scope.
// It returns nil if the protection keeps no record.
func planRecord(ctx context.Context, tx pgx.Tx, p wire.Protection, scoping []string) (*recording, error) {
	switch {
	case !p.Record && len(p.Ignore)+len(p.Omit) > 0:
		return nil, fence.Errorf(fence.Invalid, "--ignore and --omit are about the record; add --record")
	case !p.Record:
		return nil, nil
	case p.Mode == wire.Observe:
		return nil, fence.Errorf(fence.Invalid, "a table in observe mode cannot keep a record, since a worker could write without its grant and leave none; add --record when you enforce")
	}
	r := &recording{resource: p.Resource, Scoping: scoping, Ignored: sortedSet(p.Ignore), Omitted: sortedSet(p.Omit)}
	var key, columns, domains []string
	// The fence may be too old to have picket.row_key yet.
	err := tx.QueryRow(ctx, `SELECT relkind = 'p', `+mustRender("row key", "c.oid")+`::text[],
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
		ARRAY(SELECT attname::text FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid WHERE attrelid = c.oid AND typtype = 'd')
		FROM pg_class c WHERE c.oid = $1::regclass`, p.Resource).Scan(&r.Partitioned, &key, &columns, &domains)
	if err != nil {
		return nil, err
	}
	if len(key) == 0 {
		return nil, fence.Errorf(fence.Invalid, "%s has no key by which an undo could find its rows; add a primary key, or a unique index on NOT NULL columns", p.Resource)
	}
	for _, name := range slices.Concat(p.Ignore, p.Omit) {
		switch omitted := slices.Contains(p.Omit, name); {
		case !slices.Contains(columns, name):
			return nil, fence.Errorf(fence.Invalid, "%s has no column %q to ignore or omit; give its name without quotes, or if it was dropped, give --scope and the flags that remain", p.Resource, name)
		case slices.Contains(key, name) || slices.Contains(scoping, name):
			return nil, fence.Errorf(fence.Invalid, "the column %q is part of the key or the scope of %s, so it cannot be ignored or omitted", name, p.Resource)
		case omitted && slices.Contains(p.Ignore, name):
			return nil, fence.Errorf(fence.Invalid, "the column %q is both ignored and omitted; choose one", name)
		case omitted && slices.Contains(domains, name):
			return nil, fence.Errorf(fence.Invalid, "the column %q cannot be omitted, because its type is a domain, which may forbid the NULL that takes its place; give it the domain's base type", name)
		}
	}
	return r, nil
}

// endRecordSQL notes that a table keeps no record any more. What it has recorded stays until it is pruned.
func endRecordSQL(resource string) string {
	return "DO " + dollars("BEGIN IF to_regclass('picket.recorded') IS NOT NULL THEN DELETE FROM picket.recorded WHERE resource = "+literal(resource)+"; END IF; END\n") + ";\n"
}
