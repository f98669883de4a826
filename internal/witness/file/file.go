// Package file keeps the witness in a file, and its lock in PATH.lock.
//
// It catches a restored data folder, and a second server that uses the same
// file. It cannot catch a restored or cloned machine, which brings its own copy.
// A crash at any moment leaves the old record or the new one; a damaged file
// counts as missing, never as an older record.
package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/picket/picket/internal/witness"
)

// The operating system keeps the lock for as long as the process lives.
const term = 365 * 24 * time.Hour

type fileWitness struct {
	path string
	lock *flock.Flock
	// unsynced means that a write failed, so the file may show a record that is not on disk.
	unsynced bool
	// written is the file as of our last write, which need not be decoded again.
	written contents
}

// Open returns the witness at a path. It creates nothing.
func Open(location string) (witness.Witness, error) {
	if location == "" {
		return nil, errors.New("the witness's path is empty")
	}
	path, err := filepath.Abs(location)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved // two names for one file must share its lock
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the witness %s is not a regular file; give a file's path", path)
	}
	return &fileWitness{path: path, lock: flock.New(path + ".lock")}, nil
}

func (w *fileWitness) Lock(context.Context) (time.Duration, error) {
	if w.held() {
		return term, nil
	}
	if err := errors.Join(w.lock.Unlock(), makeDir(filepath.Dir(w.path))); err != nil {
		return 0, fmt.Errorf("locking the witness: %w", err)
	}
	if _, err := w.lock.TryLock(); err != nil {
		return 0, fmt.Errorf("locking the witness: %w", err)
	}
	if !w.held() {
		return 0, fmt.Errorf("%w %s", witness.ErrLocked, w.path)
	}
	return term, nil
}

// held is false once the lock file was removed or replaced, since another server can then lock the new one.
func (w *fileWitness) held() bool {
	if !w.lock.Locked() {
		return false
	}
	ours, err := w.lock.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(w.lock.Path())
	return err == nil && os.SameFile(ours, named)
}

func (w *fileWitness) Load(context.Context) (witness.Record, error) {
	c, err := w.read()
	// Without the lock, a read beside the holder's write can look like damage.
	for try := 0; try < 5 && errors.Is(err, witness.ErrMissing) && !errors.Is(err, fs.ErrNotExist) && !w.held(); try++ {
		time.Sleep(time.Millisecond << try)
		c, err = w.read()
	}
	if err == nil && w.unsynced && w.held() {
		err = w.write(c, c.record)
	}
	if err != nil {
		return witness.Record{}, err
	}
	return c.record, nil
}

func (w *fileWitness) Swap(_ context.Context, next witness.Record) error {
	if !w.held() {
		return witness.ErrNotHeld
	}
	c, readErr := w.read()
	if err := next.Follows(c.record, readErr); err != nil {
		return err
	}
	if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) {
		// It may be someone's file, named by mistake.
		if err := os.Rename(w.path, fmt.Sprintf("%s.damaged-%d", w.path, time.Now().UnixMicro())); err != nil {
			return fmt.Errorf("setting the damaged witness aside: %w", err)
		}
	}
	return w.write(c, next)
}

func (w *fileWitness) Close() error { return w.lock.Unlock() }

// read opens the path anew each time, to see a file that was removed or replaced.
func (w *fileWitness) read() (contents, error) {
	f, err := os.Open(w.path)
	if errors.Is(err, fs.ErrNotExist) {
		return contents{}, fmt.Errorf("%w: %w", witness.ErrMissing, err)
	}
	if err != nil {
		return contents{}, fmt.Errorf("reading the witness: %w", err)
	}
	defer f.Close()
	data := bytes.NewBuffer(make([]byte, 0, len(w.written.data)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, maxFileBytes)); err != nil {
		return contents{}, fmt.Errorf("reading the witness: %w", err)
	}
	if data.Len() > 0 && bytes.Equal(data.Bytes(), w.written.data) {
		return w.written, nil
	}
	c, err := decodeFile(data.Bytes())
	if err != nil {
		return contents{}, fmt.Errorf("%s: %w", w.path, err)
	}
	return c, nil
}

func (w *fileWitness) write(c contents, r witness.Record) error {
	record, err := witness.Encode(r)
	if err != nil {
		return err
	}
	w.written = contents{}
	if w.unsynced || len(record) > capacity(c.slotBytes) {
		err = w.replace(encodeFile(record))
	} else {
		slot, offset := encodeSlot(record, c.spare, c.slotBytes), c.spare*c.slotBytes
		if err = w.overwrite(slot, offset); err == nil {
			copy(c.data[offset:], slot)
			w.written = contents{c.data, r, c.slotBytes, 1 - c.spare}
		}
	}
	if w.unsynced = err != nil; w.unsynced {
		return fmt.Errorf("writing the witness: %w", err)
	}
	return nil
}

func (w *fileWitness) overwrite(slot []byte, offset int) error {
	f, err := os.OpenFile(w.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(slot, int64(offset))
	return errors.Join(err, syncData(f), f.Close())
}

func (w *fileWitness) replace(data []byte) error {
	f, err := os.CreateTemp(filepath.Dir(w.path), filepath.Base(w.path)+".new-")
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), w.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return syncDir(filepath.Dir(w.path))
}

// makeDir is os.MkdirAll, made durable.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
