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

// ErrNeverServed comes with [ErrInitialised] for a ledger whose first token may never have been shown.
var ErrNeverServed = errors.New("it has never been served")

// genesisEvents is the length of a new log: the installation, and its first token.
const genesisEvents = 2

// Initialised describes a new installation. Its locations hold no secrets.
type Initialised struct {
	// Token is the first token. It cannot be shown again.
	Token string `json:"token"`
	// Ledger is the data folder, or the ledger's URL.
	Ledger  string `json:"ledger"`
	Witness string `json:"witness"`
}

// Init creates a ledger and its witness where neither exists. If it fails, it
// removes what it made; if it was killed, the next one finishes the work or says how to.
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
	undo := p.undoer()
	l, err := p.emptyLedger(ctx, w)
	if err != nil {
		return Initialised{}, err
	}
	token, err := p.fill(ctx, l, w, store.FirstToken, undo)
	if err != nil {
		return Initialised{}, err
	}
	return Initialised{Token: token, Ledger: redact(p.ledger), Witness: redact(p.witness)}, nil
}

// emptyLedger returns one to fill, with the witness locked and empty.
func (p places) emptyLedger(ctx context.Context, w witness.Witness) (ledger.Ledger, error) {
	if err := p.requireNoLedger(ctx); errors.Is(err, ErrInitialised) {
		return p.unfinishedLedger(ctx, w, err)
	} else if err != nil {
		return nil, err
	}
	if err := p.claimWitness(ctx, w); err != nil {
		// Of several servers started together with --init, one wins.
		if exists := p.requireNoLedger(ctx); errors.Is(exists, ErrInitialised) {
			err = exists
		}
		return nil, err
	}
	return p.backend.Create(ctx, p.ledger)
}

func (p places) requireNoLedger(ctx context.Context) error {
	exists, err := p.backend.Exists(ctx, p.ledger)
	if exists {
		return fmt.Errorf("%w at %s; start it with: picket serve", ErrInitialised, redact(p.ledger))
	}
	return err
}

// unfinishedLedger returns the empty ledger that a killed init left. For any
// other it returns exists, with advice if that init may have got further.
func (p places) unfinishedLedger(ctx context.Context, w witness.Witness, exists error) (ledger.Ledger, error) {
	neverServed := fmt.Errorf("%w at %s, and %w. If its init was interrupted before it showed a token, make one while no server runs, with: "+
		"picket token create rescue --role admin --role operator --role recovery, and the same --data or --ledger and --witness. "+
		"Then start it with picket serve, and if it is sealed run picket admit", ErrInitialised, redact(p.ledger), ErrNeverServed)
	switch record, err := w.Load(ctx); {
	case err == nil && record.Serial == 1:
		return nil, neverServed
	case !errors.Is(err, witness.ErrMissing):
		return nil, exists
	}
	// An init that is still running has the witness's lock, so this also waits for it.
	if p.claimWitness(ctx, w) != nil {
		return nil, exists
	}
	l, err := p.backend.Open(ctx, p.ledger)
	for start := time.Now(); p.shared && errors.Is(err, ledger.ErrLocked) && time.Since(start) < witnessPatience && pause(ctx, retryInterval); {
		l, err = p.backend.Open(ctx, p.ledger) // the killed one's lease has yet to run out
	}
	if err != nil {
		return nil, exists
	}
	_, last, err := l.Extent(ctx)
	if err == nil && last == 0 {
		return l, nil
	}
	if _ = l.Close(); err == nil && last == genesisEvents {
		return nil, neverServed
	}
	return nil, exists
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

func (p places) fill(ctx context.Context, l ledger.Ledger, w witness.Witness, given string, undo func(context.Context) error) (token string, err error) {
	if p.unremembered {
		err = p.remember()
	}
	if err == nil {
		token, err = server.Init(ctx, l, w, given)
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
