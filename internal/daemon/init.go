package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/internal/witness"
)

// ErrInitialised is what [Init] returns where a ledger exists, and what
// `serve --init` ignores. It is [ledger.ErrExists].
var ErrInitialised = ledger.ErrExists

// Initialised describes a new installation. Its locations hold no secrets.
type Initialised struct {
	// Token is the first token. It cannot be shown again.
	Token string `json:"token"`
	// Ledger is the data folder, or the ledger's URL.
	Ledger  string `json:"ledger"`
	Witness string `json:"witness"`
}

// Init creates a ledger and its witness where neither exists. If it fails, it
// removes what it made.
func Init(ctx context.Context, store Store) (Initialised, error) {
	p, err := store.resolve()
	if err != nil {
		return Initialised{}, err
	}
	w, err := p.openWitness(p.witness)
	if err != nil {
		return Initialised{}, err
	}
	defer w.Close()
	if err := p.requireNoLedger(ctx); err != nil {
		if p.shared && errors.Is(err, ErrInitialised) {
			p.awaitOtherInit(ctx, w)
		}
		return Initialised{}, err
	}
	if err := p.claimWitness(ctx, w); err != nil {
		// Of several servers started together with --init, one wins.
		if exists := p.requireNoLedger(ctx); errors.Is(exists, ErrInitialised) {
			err = exists
		}
		return Initialised{}, err
	}
	token, err := p.create(ctx, w)
	if err != nil {
		return Initialised{}, err
	}
	return Initialised{Token: token, Ledger: redact(p.ledger), Witness: redact(p.witness)}, nil
}

func (p places) requireNoLedger(ctx context.Context) error {
	exists, err := p.backend.Exists(ctx, p.ledger)
	if exists {
		return fmt.Errorf("%w at %s; start it with: picket serve", ErrInitialised, redact(p.ledger))
	}
	return err
}

// awaitOtherInit keeps this server from taking a ledger that another is still
// making. That one has the witness's lock and has not written its record yet.
func (p places) awaitOtherInit(ctx context.Context, w witness.Witness) {
	if _, err := w.Load(ctx); errors.Is(err, witness.ErrMissing) {
		_ = p.lockWitness(ctx, w)
	}
}

// claimWitness locks a witness that has never seen a ledger.
func (p places) claimWitness(ctx context.Context, w witness.Witness) error {
	if err := p.requireNoWitness(ctx, w); err != nil {
		return err
	}
	if err := p.lockWitness(ctx, w); err != nil {
		return fmt.Errorf("lock the witness: %w", err)
	}
	return p.requireNoWitness(ctx, w)
}

func (p places) requireNoWitness(ctx context.Context, w witness.Witness) error {
	_, err := w.Load(ctx)
	if err != nil && !errors.Is(err, witness.ErrMissing) {
		return fmt.Errorf("read the witness at %s: %w", redact(p.witness), err)
	}
	// A damaged file reads as missing, but something was there.
	if info, statErr := os.Stat(p.witness); err != nil && (statErr != nil || info.Size() == 0) {
		return nil
	}
	return fmt.Errorf("the witness %s exists but there is no ledger at %s, and a new ledger would hand out old epochs again. "+
		"Restore the ledger from a backup; or, for a separate installation, choose another --witness",
		redact(p.witness), redact(p.ledger))
}

func (p places) create(ctx context.Context, w witness.Witness) (token string, err error) {
	undo := p.undoer()
	l, err := p.backend.Create(ctx, p.ledger)
	if err != nil {
		return "", err
	}
	if p.unremembered {
		err = p.remember()
	}
	if err == nil {
		token, err = server.Init(ctx, l, w)
	}
	// Once the token is durable it must be shown, whatever closing says.
	_ = l.Close()
	if err == nil {
		return token, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if undoErr := undo(ctx); undoErr != nil {
		return "", fmt.Errorf("%w; remove the unfinished ledger at %s before trying again (%w)", err, redact(p.ledger), undoErr)
	}
	return "", err
}

// undoer notes what exists now, and returns a function that removes the rest.
func (p places) undoer() func(context.Context) error {
	before, listErr := os.ReadDir(p.ledger)
	return func(ctx context.Context) error {
		if scheme(p.witness) == "" {
			_ = os.Remove(p.witness) // it was absent or empty under our lock
		}
		switch {
		case p.shared && p.backend.Remove == nil:
			return ledger.ErrUnsupported
		case p.shared:
			return p.backend.Remove(ctx, p.ledger)
		case listErr != nil && !errors.Is(listErr, fs.ErrNotExist):
			return listErr
		}
		after, err := os.ReadDir(p.ledger)
		for _, entry := range after {
			ours := entry.Name() == settingsFile || strings.HasPrefix(entry.Name(), "ledger.")
			if ours && !slices.ContainsFunc(before, func(e fs.DirEntry) bool { return e.Name() == entry.Name() }) {
				err = errors.Join(err, os.Remove(filepath.Join(p.ledger, entry.Name())))
			}
		}
		if err == nil && listErr != nil {
			err = os.Remove(p.ledger)
		}
		return err
	}
}
