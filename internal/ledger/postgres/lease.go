package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/ledger"
)

const (
	leaseEnd      = "clock_timestamp() + interval '3 seconds'"
	expired       = "expires <= clock_timestamp()"
	renewInterval = 500 * time.Millisecond
	renewTimeout  = 2 * time.Second

	// endBlockers ends the sessions that have the lease's row locked, if the row
	// meets a further condition. No timeout ends one that was paused half-way
	// through sending a transaction.
	endBlockers = `SELECT pg_terminate_backend(pid) FROM pg_locks, lease
		WHERE relation = 'lease'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND pid <> pg_backend_pid() AND mode = 'RowShareLock' AND `
)

// lease is this server's right to write the ledger. Besides the term it has a random
// holder, because terms repeat after the database is restored.
type lease struct {
	term, holder int64
	stop         context.CancelFunc
	done         chan struct{}
}

func takeLease(ctx context.Context, db database, c *pgx.Conn) (*lease, error) {
	locked := fmt.Errorf("%w. This one can take over when that one stops", ledger.ErrLocked)
	var free bool
	switch err := c.QueryRow(ctx, "SELECT "+expired+" FROM lease").Scan(&free); {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, fmt.Errorf("%w: its lease is missing. Restore a backup", ledger.ErrDamaged)
	case err != nil:
		return nil, err
	case !free:
		return nil, locked
	}
	// Another role's session cannot be ended; the update then waits or times out.
	_, _ = c.Exec(ctx, endBlockers+expired)
	l := &lease{holder: rand.Int64(), done: make(chan struct{})}
	err := c.QueryRow(ctx, "UPDATE lease SET term = term + 1, holder = $1, expires = "+leaseEnd+" WHERE "+expired+" RETURNING term", l.holder).Scan(&l.term)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, locked
	} else if err != nil {
		return nil, err
	}
	ctx, l.stop = context.WithCancel(context.Background())
	go l.keep(ctx, db)
	return l, nil
}

// keep renews the lease on a connection of its own, and gives it up when ctx ends.
func (l *lease) keep(ctx context.Context, db database) {
	defer close(l.done)
	var c *pgx.Conn
	defer func() { hangUp(c) }()
	set := func(assignments string) (err error) {
		ctx, cancel := context.WithTimeout(context.Background(), renewTimeout)
		defer cancel()
		if c == nil || c.IsClosed() {
			if c, err = db.connect(ctx); err != nil {
				return err
			}
		}
		tag, err := c.Exec(ctx, "UPDATE lease SET "+assignments+" WHERE term = $1 AND holder = $2", l.term, l.holder)
		if err == nil && tag.RowsAffected() == 0 {
			return ledger.ErrDeposed
		}
		return err
	}
	ticker := time.NewTicker(renewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			_ = set("expires = '-infinity', holder = 0") // otherwise it runs out
			return
		case <-ticker.C:
			if errors.Is(set("expires = "+leaseEnd), ledger.ErrDeposed) {
				return
			}
		}
	}
}

func (l *lease) release() {
	l.stop()
	<-l.done
}

// beginSession makes every earlier transaction of this term either finished or
// unable to commit, and returns the number that later ones must show.
func (l *lease) beginSession(ctx context.Context, c *pgx.Conn) (session int64, err error) {
	_, _ = c.Exec(ctx, endBlockers+"term = $1 AND holder = $2", l.term, l.holder)
	err = c.QueryRow(ctx, "UPDATE lease SET session = session + 1 WHERE term = $1 AND holder = $2 RETURNING session", l.term, l.holder).Scan(&session)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, ledger.ErrDeposed
	}
	return session, err
}
