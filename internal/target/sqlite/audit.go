package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

func (d *database) Audit(ctx context.Context, protections []wire.Protection) ([]wire.Finding, error) {
	findings := []wire.Finding{{
		Severity: wire.Note, Check: "file_access",
		Detail: "Whoever can write the file can bypass the fence, by dropping its triggers or editing its tables. It stops stale and mistaken workers, not hostile ones.",
		Fix:    "Keep the file away from code that you do not trust, or use a PostgreSQL target.",
	}, {
		Severity: wire.Note, Check: "restore_in_place",
		Detail: "An old copy written over the same file is not noticed until the server next polls it.",
		Fix:    "Restore by renaming a new file into place, or seal the copy first with: picket target seal",
	}}
	if info, err := os.Stat(d.path); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o002 != 0 {
		findings = append(findings, wire.Finding{Severity: wire.Gap, Check: "file_mode",
			Detail: "Every user of the machine may write the file.", Fix: fmt.Sprintf("chmod o-w %q", d.path)})
	}
	err := d.fenced(ctx, reading, func(tx *sql.Tx, _ layout.State) error {
		broken, err := obstacles(ctx, tx, protections)
		if err != nil {
			return err
		}
		for _, o := range broken {
			findings = append(findings, wire.Finding{Severity: wire.Gap, Check: "triggers", Resource: o.Resource,
				Detail: o.Detail, Fix: "Run picket protect for this table again."})
		}
		for _, p := range protections {
			found, err := auditTable(ctx, tx, p)
			if err != nil {
				return err
			}
			findings = append(findings, found...)
		}
		return nil
	})
	return findings, err
}

func auditTable(ctx context.Context, tx *sql.Tx, p wire.Protection) (findings []wire.Finding, err error) {
	if p.Mode == wire.Observe {
		findings = append(findings, wire.Finding{Severity: wire.Gap, Check: "observe_mode", Resource: p.Resource,
			Detail: "The table is only observed: no write to it is rejected.", Fix: "Protect it again with --mode enforce."})
	}
	template, err := fence.ParseTemplate(p.Scope)
	if err != nil {
		return nil, err
	}
	keys, err := uniqueKeys(ctx, tx, p.Resource)
	for _, key := range keys {
		if slices.ContainsFunc(template, func(part fence.TemplatePart) bool { return part.IsColumn && !slices.Contains(key, part.Text) }) {
			findings = append(findings, wire.Finding{Severity: wire.Gap, Check: "replace", Resource: p.Resource,
				Detail: fmt.Sprintf("Rows of different scopes can conflict on the unique key %q. A REPLACE then deletes the other scope's row, and SQLite runs no trigger for that.", key),
				Fix:    "Put the scope's columns in that key. Otherwise avoid REPLACE, or set PRAGMA recursive_triggers = ON on every connection, which this audit cannot see."})
		}
	}
	return findings, err
}

// uniqueKeys returns the columns of the primary key and of each unique index.
func uniqueKeys(ctx context.Context, tx *sql.Tx, table string) (keys [][]string, err error) {
	primary, err := column(ctx, tx, `SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk`, table)
	if err != nil {
		return nil, err
	}
	if len(primary) > 0 {
		keys = append(keys, primary)
	}
	indexes, err := column(ctx, tx, `SELECT name FROM pragma_index_list(?) WHERE "unique" AND origin <> 'pk' ORDER BY name`, table)
	if err != nil {
		return nil, err
	}
	for _, index := range indexes {
		key, err := column(ctx, tx, `SELECT coalesce(name, 'an expression') FROM pragma_index_info(?)`, index)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}
