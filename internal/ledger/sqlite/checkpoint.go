package sqlite

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
)

const (
	// At walPages, a commit copies the write-ahead log into the file, so that the log can start again.
	walPages = 4000
	// The checkpointer starts copying once the log has aheadPages that the file lacks.
	aheadPages = 400
)

// checkpointer copies the write-ahead log into the file while the writer goes on,
// which leaves little for the writer's own checkpoint, and no long pause.
type checkpointer struct {
	// file stays open as long as any connection does, since closing it drops their locks.
	file        *os.File
	kicks, done chan struct{}
	// lost is set if pages that SQLite counts as copied may not have reached the disk.
	// The log is then their only copy, and must be kept for the next start.
	lost atomic.Pointer[error]
}

func startCheckpointer(path string) (*checkpointer, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	conn, err := dial(path, "synchronous(full)", "fullfsync(on)")
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	c := &checkpointer{file: file, kicks: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(c.done)
		for range c.kicks {
			c.copyAhead(conn)
		}
		_ = conn.close()
	}()
	return c, nil
}

func (c *checkpointer) kick() {
	select {
	case c.kicks <- struct{}{}:
	default:
	}
}

// copyAhead copies the log, unless it is short or the writer is about to copy it anyway.
// A failure to copy is harmless, since the writer's own checkpoint does what is left.
func (c *checkpointer) copyAhead(conn *conn) {
	rows, err := conn.query(context.Background(), "PRAGMA wal_checkpoint(NOOP)")
	if err != nil {
		return
	}
	if pages, copied := rows[0].Int(1), rows[0].Int(2); pages-copied < aheadPages || pages > walPages-aheadPages/4 {
		return
	}
	_, _ = conn.query(context.Background(), "PRAGMA wal_checkpoint(PASSIVE)")
	// SQLite syncs the file only if it copied the whole log. Syncing here spares the writer that wait.
	if err := c.file.Sync(); err != nil {
		c.lost.CompareAndSwap(nil, new(fmt.Errorf("the disk failed to sync the file: %w. Check the disk, and start the server again", err)))
	}
}

func (c *checkpointer) err() error {
	if err := c.lost.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *checkpointer) stop() {
	close(c.kicks)
	<-c.done
}
