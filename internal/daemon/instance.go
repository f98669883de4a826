package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/internal/witness"
)

const (
	// witnessPatience outlasts the lease of a crashed server on a remote witness.
	witnessPatience = 8 * time.Second
	retryInterval   = 200 * time.Millisecond
)

// instance is a running server with the ledger and witness that it uses.
type instance struct {
	*server.Server
	config server.Config
}

func (p places) open(ctx context.Context, config server.Config) (_ *instance, err error) {
	if config.Witness, err = p.openWitness(p.witness); err != nil {
		return nil, err
	}
	if config.Ledger, err = p.backend.Open(ctx, p.ledger); err != nil {
		_ = config.Witness.Close()
		return nil, err
	}
	a := &instance{config: config}
	if _, last, err := config.Ledger.Extent(ctx); err == nil && last == 0 {
		_ = a.closeStore()
		return nil, fmt.Errorf("%w at %s, only empty tables. If its init was interrupted, run picket init again; otherwise restore a backup",
			ledger.ErrMissing, redact(p.ledger))
	}
	// A witness that is out of reach is no reason not to start: holds still work.
	if err = p.lockWitness(ctx, config.Witness); !errors.Is(err, witness.ErrLocked) {
		a.Server, err = server.Start(ctx, config)
	}
	if err != nil {
		_ = a.closeStore()
		return nil, err
	}
	return a, nil
}

func (a *instance) close() error { return errors.Join(a.Close(), a.closeStore()) }

// closeStore frees the witness first, so that whoever gets the ledger next need not wait for it.
func (a *instance) closeStore() error {
	return errors.Join(a.config.Witness.Close(), a.config.Ledger.Close())
}

func (p places) lockWitness(ctx context.Context, w witness.Witness) error {
	patience := witnessPatience
	if scheme(p.witness) == "" {
		patience = 0 // a file's lock ends with its process
	}
	for start := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, 3*time.Second)
		_, err := w.Lock(attempt)
		cancel()
		if !errors.Is(err, witness.ErrLocked) {
			return err
		}
		if time.Since(start) >= patience {
			return fmt.Errorf("%w %s. Stop that server first: a copy of a ledger cannot serve beside the original",
				witness.ErrLocked, redact(p.witness))
		}
		if !pause(ctx, retryInterval) {
			return ctx.Err()
		}
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
