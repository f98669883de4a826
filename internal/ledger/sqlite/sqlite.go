// Package sqlite keeps a ledger in one SQLite file in a data folder.
//
// A commit is synced to disk before it returns. A lock on the folder keeps out
// a second server. A file that is missing, cut short, foreign, newer or paired
// with another copy's write-ahead log is refused and left as it is. Opening
// reads only the edges of each table, so damage elsewhere is an error when it
// is first read.
//
// # The journal
//
// Putting a commit's rows straight into their tables and indexes would write and
// sync dozens of pages. So a small commit is stored as one row, an entry, of the
// table journal. Later its rows are filed: inserted into their own tables, sorted
// and thousands at a time. docs/performance.md says what that gains.
//
// A committed row is in one of three states:
//
//   - Journalled: only an entry has it. The backlog is a copy of the entries in memory.
//   - Being filed: an entry has it, and its table may. Filing takes several
//     transactions, and the last one deletes the entries.
//   - Filed: only its table has it.
//
// The ledger is the tables and the journal together. Where both have a record,
// the journal's is the newer and is authoritative; other rows never change. Every
// read looks at the backlog and then at the tables, so SQL from outside Picket,
// which sees only the tables, can miss the newest rows. A large commit of
// documents, a prune and a move skip the journal, and file all of it in their
// own transaction.
//
// When something fails:
//
//   - After a crash, or a commit whose outcome is unknown, the backlog is read again
//     from the journal. Filing starts over, since filing a row twice changes nothing.
//   - If an entry is missing or has a wrong checksum, the ledger is refused as damaged.
//   - If the disk is full or another program has the file locked, filing waits.
//   - If a table refuses rows, they stay in the journal and Tidy returns the error.
//     Commits without documents, such as holds, go on until the backlog is full.
package sqlite

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/tables"
)

// The files in a data folder.
const (
	fileName    = "ledger.db"
	lockName    = "ledger.lock"
	reserveName = "ledger.reserve"
	walSuffix   = "-wal"
)

const pageBytes = 4096

//go:embed migrations
var migrations embed.FS

type store struct {
	tables.Reader
	tables.Mover
	path    string
	opened  fs.FileInfo
	lock    *flock.Flock
	readers *pool
	reserve reserve
	backlog backlog
	ahead   *checkpointer

	mu     sync.Mutex
	writer *conn // nil once closed
	open   *tx
	pruner tables.Pruner
	latest tables.Latest
	// version is SQLite's data_version, which only another program's commit changes.
	version int64
	vacant  vacancy
	// stuck is why the backlog cannot be filed.
	stuck error
	// suspect is set when filing has failed or another program has changed the file, so
	// the tables may refuse rows. The next commit of documents then skips the journal:
	// if they do refuse, its writer hears of it instead of being told that all is well.
	suspect bool
	// These buffers are kept from one transaction to the next, to save allocations.
	changes tables.Changes
	entry   []byte
}

// Exists reports whether the folder has a ledger file, usable or not.
func Exists(_ context.Context, dir string) (bool, error) {
	_, err := os.Lstat(filepath.Join(dir, fileName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Create makes an empty ledger, and its folder if need be, and opens it.
func Create(ctx context.Context, dir string) (ledger.Ledger, error) {
	if err := create(ctx, dir); err != nil {
		return nil, err
	}
	return Open(ctx, dir)
}

func create(ctx context.Context, dir string) error {
	refuse := func() error {
		for _, name := range []string{fileName, fileName + walSuffix} {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return fmt.Errorf("%w: %s is there. Serve that ledger, or choose another folder", ledger.ErrExists, filepath.Join(dir, name))
			}
		}
		return nil
	}
	if err := errors.Join(refuse(), makeFolder(dir)); err != nil {
		return err
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := refuse(); err != nil {
		return err
	}
	// The file gets its name only when it is complete.
	path := filepath.Join(dir, fileName)
	draft := path + ".new"
	defer os.Remove(draft)
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	err = migrate(ctx, draft, "journal_mode(memory)", "synchronous(off)", fmt.Sprintf("page_size(%d)", pageBytes),
		fmt.Sprintf("application_id(%d)", applicationID), fmt.Sprintf("user_version(%d)", rand.Int32N(1<<30)))
	if err != nil {
		return explain(path, err)
	}
	return publish(draft, path)
}

// Open opens the ledger in a folder.
func Open(ctx context.Context, dir string) (ledger.Ledger, error) {
	return tables.Serve(ctx, OpenForMove, dir)
}

// OpenForMove is [Open] that also accepts either end of a move.
func OpenForMove(ctx context.Context, dir string) (ledger.Movable, error) {
	path, err := filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return nil, err
	}
	s := &store{path: path, latest: tables.Latest{}, reserve: reserve{path: filepath.Join(filepath.Dir(path), reserveName)}}
	if s.opened, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s. Check the data folder, or restore a backup there; for a first start, run: picket init", ledger.ErrMissing, path)
	} else if err != nil {
		return nil, err
	}
	if s.lock, err = lockFolder(dir); err != nil {
		return nil, err
	}
	if err := s.start(ctx); err != nil {
		_ = s.Close()
		return nil, explain(path, err)
	}
	return s, nil
}

func (s *store) start(ctx context.Context) (err error) {
	if err := inspect(s.path); err != nil {
		return err
	}
	// A restored copy may have come with wider permissions, which its log would inherit.
	_ = os.Chmod(s.path, 0o600)
	// As in SQLite's own builds: a commit need not wait for the file's timestamps.
	_, _ = sqlite.Fdatasync(true)
	err = s.connect(ctx)
	if isFull(err) {
		s.reserve.free()
		err = s.connect(ctx)
	}
	if err != nil {
		return err
	}
	if s.ahead, err = startCheckpointer(s.path); err != nil {
		return err
	}
	if s.readers, err = newPool(s.path); err != nil {
		return err
	}
	s.Reader, s.Transact = tables.NewReader(s.readers.query), s.transact
	_ = s.reserve.take() // without it the server still starts, for holds
	if _, err := s.changedOutside(); err != nil {
		return err
	}
	return s.backlog.load(ctx, s.writer.query)
}

func (s *store) connect(ctx context.Context) (err error) {
	if s.writer == nil {
		if s.writer, err = dial(s.path, "synchronous(full)", "fullfsync(on)", "cache_size(-8192)", "temp_store(memory)"); err != nil {
			return err
		}
	}
	rows, err := s.writer.query(ctx, tables.SelectFormat)
	if err != nil {
		return err
	}
	outdated, err := tables.CheckFormat(rows[0].Int(0), migrations)
	if err == nil && outdated {
		err = migrate(ctx, s.path, "synchronous(full)")
	}
	if err != nil {
		return err
	}
	if err := probe(ctx, s.writer); err != nil {
		return err
	}
	return beginRun(ctx, s.writer)
}

func (s *store) Location() string { return s.path }

func (s *store) Reserve() error { return s.reserve.take() }

// Close files the backlog first, so that the tables of a stopped server are complete if they can be.
func (s *store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.tidy(true, never) {
		continue
	}
	var err error
	if s.readers != nil {
		s.readers.Close()
	}
	s.backlog.invalidate()
	if s.ahead != nil {
		s.ahead.stop()
		defer s.ahead.file.Close()
		err, s.ahead = s.ahead.err(), nil
	}
	if s.writer != nil && err == nil { // closing deletes the log
		err = s.writer.close()
	}
	s.writer = nil
	return errors.Join(err, s.lock.Close())
}
