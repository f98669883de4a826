package server

import (
	"context"
	"errors"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// rowsPerPrune keeps each of a prune's transactions short.
const rowsPerPrune = 1000

// Prune forgets what is old or archived, in small steps beside other work. If it is cut short, run it again.
func (s *Server) Prune(ctx context.Context, id auth.Identity, req wire.PruneRequest) (total wire.Pruned, _ error) {
	archiveErr := s.checkArchive(ctx, req)
	p, err := witnessed(s, ctx, id, func(st *step) (*authority.Pruning, error) { return st.BeginPrune(id, req, archiveErr) })
	if err != nil {
		return total, err
	}
	what := ledger.Prune{Before: p.Before, KeepReceiptsFrom: p.OldestGrant, EventsThrough: req.ArchivedThrough}
	type progress struct {
		wire.Pruned
		scopesLeft bool
	}
	for last := (progress{scopesLeft: !p.Before.IsZero(), Pruned: wire.Pruned{Records: 1}}); last != (progress{}); {
		scopes := last.scopesLeft
		last, err = call(s, ctx, ordinary, func(st *step) (done progress, _ error) {
			if done.Pruned = st.tx.Prune(what, rowsPerPrune); scopes {
				done.Scopes, done.scopesLeft = st.PruneScopes(p)
			}
			return done, nil
		})
		if err != nil {
			return total, err
		}
		total.Scopes += last.Scopes
		total.Records += last.Records
		total.Receipts += last.Receipts
		total.Revisions += last.Revisions
		total.Events += last.Events
	}
	if !p.Before.IsZero() {
		total.Receipts += s.pruneTargets(ctx, p)
	}
	return total, nil
}

// checkArchive lets events go only for someone who has a signed head of this log that covers them.
func (s *Server) checkArchive(ctx context.Context, req wire.PruneRequest) error {
	if req.ArchivedThrough <= 0 {
		return authority.NotNegative("archived_through", req.ArchivedThrough)
	}
	tree, err := evidence.OpenCheckpoint(req.Checkpoint, s.publicKey)
	if err != nil {
		return fence.Errorf(fence.Invalid, "checkpoint is not one that this ledger signed; export the evidence first, and give that export's: %v", err)
	}
	if req.ArchivedThrough > tree.N {
		return fence.Errorf(fence.Invalid, "archived_through is %d, but the export ends at event %d", req.ArchivedThrough, tree.N)
	}
	ok, err := evidence.Contains(ctx, s.cfg.Ledger, tree)
	if err != nil && !errors.Is(err, evidence.ErrPruned) {
		return ledger.ReadError(err)
	}
	if !ok {
		return fence.Errorf(fence.Invalid, "checkpoint is not in this ledger's log: the export is from another history, or its events are pruned already")
	}
	return nil
}

func (s *Server) pruneTargets(ctx context.Context, p *authority.Pruning) (receipts int64) {
	for _, name := range p.Targets {
		t, err := s.runners.target(name)
		if pruner, ok := t.(target.Pruner); ok && err == nil {
			limited, cancel := context.WithTimeout(ctx, setupTimeout)
			var n int64
			n, err = pruner.PruneReceipts(limited, p.Before)
			receipts += n
			cancel()
		}
		if err != nil {
			s.cfg.Log.Warn("a target's receipts were not pruned", "target", name, "error", err)
		}
	}
	return receipts
}

// retain prunes by age, soon after the start and then once an hour.
func (s *Server) retain(ctx context.Context) {
	for pause := time.Minute; sleep(ctx, pause); pause = time.Hour {
		req := wire.PruneRequest{OlderThanMs: s.cfg.Retain.Milliseconds(), Reason: "the server retains " + s.cfg.Retain.String()}
		if _, err := s.Prune(ctx, authority.Retention, req); err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn("pruning did not finish", "error", err)
		}
	}
}
