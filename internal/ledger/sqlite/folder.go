package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/picket/picket/internal/ledger"
)

// makeFolder leaves the mode of a folder that has other uses alone.
func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		_ = os.Chmod(dir, 0o700) // a mounted volume may belong to someone else
	}
	return nil
}

func lockFolder(dir string) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(dir, lockName), flock.SetPermissions(0o600))
	ok, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock the data folder: %w", err)
	}
	if !ok {
		return nil, fmt.Errorf("%w in %s. Stop that server first, or use another data folder", ledger.ErrLocked, dir)
	}
	return lock, nil
}

// publish gives a finished file its name, durably.
func publish(draft, path string) error {
	if err := syncPath(draft, os.O_RDWR); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil || runtime.GOOS == "windows" {
		return err
	}
	dir := filepath.Dir(path)
	_ = syncPath(filepath.Dir(dir), os.O_RDONLY) // the folder may be new; its parent may be unreadable
	return syncPath(dir, os.O_RDONLY)
}

func syncPath(path string, flag int) error {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Backup copies one snapshot, while writes go on. The copy is made in the
// temporary folder, so that it cannot fill a disk that only the ledger is on.
func (s *store) Backup(ctx context.Context, w io.Writer) error {
	dir, err := os.MkdirTemp("", "picket-backup-")
	if err != nil {
		return fmt.Errorf("cannot make the backup's temporary copy (TMPDIR says where): %w", err)
	}
	defer os.RemoveAll(dir)
	f, err := os.OpenFile(filepath.Join(dir, fileName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	c, err := dial(s.path, "synchronous(off)")
	if err != nil {
		return explain(s.path, err)
	}
	_, err = c.query(ctx, "VACUUM INTO $1", f.Name())
	if err := errors.Join(err, c.close()); err != nil {
		return fmt.Errorf("cannot copy the ledger to %s (TMPDIR says where): %w", dir, err)
	}
	_, err = io.Copy(w, f)
	return err
}
