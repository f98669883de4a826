package sqlite

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/picket/picket/internal/ledger"
)

const (
	reserveBytes = 16 << 20
	reserveRetry = 250 * time.Millisecond
)

// reserve is a file that takes up room, to be deleted when the disk is full.
type reserve struct {
	path string

	mu      sync.Mutex
	taken   bool
	retryAt time.Time
}

func (r *reserve) take() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.taken && !time.Now().Before(r.retryAt) {
		if r.taken = r.fill() == nil; !r.taken {
			r.remove()
		}
	}
	if r.taken {
		return nil
	}
	return fmt.Errorf("%w: the space set aside for holds is in use. Make %d MiB free on the disk of %s", ledger.ErrFull, 2*reserveBytes>>20, r.path)
}

func (r *reserve) inPlace() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.taken
}

// fill asks for twice the reserve and gives half back, so that it never takes
// again the very room that was freed for a hold.
func (r *reserve) fill() error {
	if info, err := os.Stat(r.path); err == nil && info.Size() == reserveBytes {
		return nil
	}
	f, err := os.OpenFile(r.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = allocate(f, 2*reserveBytes); err == nil {
		err = f.Truncate(reserveBytes)
	}
	return errors.Join(err, f.Close())
}

func (r *reserve) free() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remove()
}

func (r *reserve) remove() {
	_ = os.Remove(r.path)
	r.taken, r.retryAt = false, time.Now().Add(reserveRetry)
}

// spendReserve deletes the reserve and at once gives its room to the ledger's own files,
// since whatever filled the disk would otherwise take that room too. Commits go to the
// write-ahead log, so it gets the most.
func (s *store) spendReserve() {
	if !s.reserve.inPlace() {
		return
	}
	log, err := os.OpenFile(s.path+walSuffix, os.O_WRONLY, 0)
	if s.reserve.free(); err == nil {
		keepRoom(log, reserveBytes*3/4)
		keepRoom(s.ahead.file, reserveBytes/8)
		_ = log.Close()
	}
}

// writeNoise fills a file with bytes that no file system can compress away.
func writeNoise(f *os.File, size int64) error {
	_, err := io.CopyN(f, rand.NewChaCha8([32]byte{}), size)
	return err
}
