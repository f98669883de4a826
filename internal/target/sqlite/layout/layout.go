// Package layout is the format of the fence inside a user's SQLite file, which
// the authority's driver writes and sqlitefence reads. It imports no driver.
//
// A file of a newer version is refused, and one that is not the file the
// authority last unsealed reads as sealed.
package layout

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/picket/picket/fence"
)

// Version is that of the picket_ tables. Raising it stops every worker that was built before.
const Version = 1

// Tables are the fence's own tables, in the order of [Schema].
var Tables = []string{"picket_state", "picket_grants", "picket_holds", "picket_protections", "picket_receipts", "picket_rejections", "picket_session"}

// Schema creates the tables. Like the triggers, it keeps to old syntax, since
// every program that opens the user's file has to parse it. Times are Unix
// microseconds. picket_session has rows only inside a checked transaction, one
// for each scope of the write.
const Schema = `CREATE TABLE picket_state (
  id INTEGER PRIMARY KEY CHECK (id = 1), version INTEGER NOT NULL,
  ledger TEXT NOT NULL, name TEXT NOT NULL, epoch INTEGER NOT NULL, hash TEXT NOT NULL,
  boot TEXT NOT NULL, seal TEXT NOT NULL, seal_reason TEXT NOT NULL,
  file_number TEXT NOT NULL, file_born INTEGER NOT NULL
);
CREATE TABLE picket_grants (epoch INTEGER PRIMARY KEY, scope TEXT NOT NULL, entry TEXT NOT NULL);
CREATE TABLE picket_holds (scope TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE picket_protections (resource TEXT PRIMARY KEY COLLATE NOCASE, prefix TEXT NOT NULL, mode TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE picket_receipts (
  key TEXT NOT NULL, scope TEXT NOT NULL, action TEXT NOT NULL, write_scope TEXT NOT NULL,
  epoch INTEGER NOT NULL, executor TEXT NOT NULL, time INTEGER NOT NULL, digest TEXT NOT NULL,
  PRIMARY KEY (key, scope, action)
) WITHOUT ROWID;
CREATE INDEX picket_receipts_written ON picket_receipts (key, write_scope);
CREATE TABLE picket_rejections (
  seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, code TEXT NOT NULL, epoch INTEGER NOT NULL,
  scope TEXT NOT NULL, resource TEXT NOT NULL, observed INTEGER NOT NULL
);
CREATE TABLE picket_session (
  epoch INTEGER NOT NULL, scope TEXT NOT NULL, refusal TEXT NOT NULL, depth INTEGER NOT NULL,
  v1, v2, v3, v4, v5, v6, v7, v8, v9, v10, v11, v12, v13, v14, v15, v16
);
`

// KeptRejections bounds picket_rejections.
const KeptRejections = 4096

// RecordRejection returns two statements. The first stores a rejection from the
// SQL expressions for its code, epoch, scope, resource and observed flag, and
// may be followed by a WHERE; the second drops the oldest. The time is the
// reader's cursor: it always rises, even across a restore, as seq would not.
func RecordRejection(values string) (insert, trim string) {
	return `INSERT INTO picket_rejections (time, code, epoch, scope, resource, observed) SELECT
    max(CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) * 1000,
      coalesce((SELECT time + 1 FROM picket_rejections ORDER BY seq DESC LIMIT 1), 0)),
    ` + values,
		fmt.Sprintf(`DELETE FROM picket_rejections WHERE seq <= (SELECT max(seq) FROM picket_rejections) - %d`, KeptRejections)
}

// State is the row of picket_state, and the file that it was read from.
type State struct {
	Ledger, Name string
	Position     fence.Position
	Boot         string
	Seal, Reason string
	Admitted     File
	Found        File
}

// Copied reports whether the file is not the one that was last unsealed.
func (s State) Copied() bool { return !s.Admitted.Same(s.Found) }

// ErrNewer means that a later Picket wrote the tables.
var ErrNewer = errors.New("upgrade Picket and sqlitefence")

// ReadState reads the state and identifies the file at the database's path.
func ReadState(ctx context.Context, tx *sql.Tx) (State, error) {
	var s State
	var version, seq int
	if err := tx.QueryRowContext(ctx, `SELECT version FROM main.picket_state`).Scan(&version); err != nil {
		return s, fmt.Errorf("read picket_state: %w", err)
	}
	if version != Version {
		return s, fmt.Errorf("the picket_ tables have version %d and this program knows version %d: %w", version, Version, ErrNewer)
	}
	err := tx.QueryRowContext(ctx, `SELECT ledger, name, epoch, hash, boot, seal, seal_reason, file_number, file_born FROM main.picket_state`).
		Scan(&s.Ledger, &s.Name, &s.Position.Epoch, &s.Position.Hash, &s.Boot, &s.Seal, &s.Reason, &s.Admitted.Number, &s.Admitted.Born)
	if err != nil {
		return s, fmt.Errorf("read picket_state: %w", err)
	}
	var name, path string
	if err := tx.QueryRowContext(ctx, `PRAGMA database_list`).Scan(&seq, &name, &path); err != nil {
		return s, err
	}
	s.Found, err = Identify(path)
	return s, err
}

// File tells a file from its copies. It leaves out the device, whose number
// differs between containers and boots.
type File struct {
	Number string
	// Born is zero where the system keeps no creation time. It matters because
	// a deleted file's number is soon used again.
	Born int64
}

// Same reports whether both describe one file.
func (f File) Same(other File) bool {
	return f.Number == other.Number && (f.Born == other.Born || f.Born == 0 || other.Born == 0)
}

// Value returns what a column must hold for [fence.Segment] to give segment, so
// that a trigger compares values and need not escape them. A segment that no
// value gives is returned as a blob, which equals no text.
func Value(segment string) any {
	if segment == fence.Segment("") {
		return ""
	}
	if value, err := url.PathUnescape(segment); err == nil && fence.Segment(value) == segment {
		return value
	}
	return []byte(segment)
}

// Raised returns a trigger's message for a rejection.
func Raised(code fence.Code, detail string) string { return "picket: " + string(code) + ": " + detail }

var raised = regexp.MustCompile(`(?s)picket: ([a-z_]+): (.*\.)`)

// Rejection returns a trigger's rejection as a [*fence.Error], and any other error as it is.
func Rejection(err error) error {
	if err == nil || fence.CodeOf(err) != "" {
		return err
	}
	if m := raised.FindStringSubmatch(err.Error()); m != nil && fence.Code(m[1]).Fenced() {
		return &fence.Error{Code: fence.Code(m[1]), Detail: m[2]}
	}
	return err
}

// Quote returns name as an SQL identifier.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
