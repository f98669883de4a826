package server

import (
	"cmp"
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/documents"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// documentsHost gives the built-in receiver its steps on the writer.
func (s *Server) documentsHost() documents.Host {
	return documents.Host{
		Authorise: func(ctx context.Context, id auth.Identity, check func(*authority.Authority) ([]fence.Scope, error)) ([]fence.Scope, error) {
			return read(s, ctx, id, func(st *step) ([]fence.Scope, error) { return check(st.Authority) })
		},
		Commit: func(ctx context.Context, write func(documents.Step) bool) error {
			o := &op{}
			o.run = func(st *step) {
				o.needsLock = write(documents.Step{
					Authority: st.Authority, Tx: st.tx, Refusal: cmp.Or(st.full, st.w.untidy), Load: &st.load,
					HasRoom: func() bool { return st.hasRoom() && !st.w.inTheWay() },
				})
			}
			return s.submit(ctx, ordinary, o)
		},
	}
}

// Receipt says whether a write was applied, in the documents or at a target. It needs no grant.
func (s *Server) Receipt(ctx context.Context, id auth.Identity, targetName, path, key string) (wire.Receipt, error) {
	scope, err := read(s, ctx, id, func(st *step) (fence.Scope, error) { return st.Allow(id, "read", path, authority.Anyone...) })
	if err = cmp.Or(err, authority.ValidKey("key", key, fence.MaxScopeBytes)); err != nil {
		return wire.Receipt{}, err
	}
	var receipt *wire.Receipt
	if targetName == "" || targetName == wire.DocumentsReceiver {
		if receipt, err = s.cfg.Ledger.FindReceipt(ctx, scope, key); err != nil {
			return wire.Receipt{}, ledger.ReadError(err)
		}
	} else if receipt, err = s.targetReceipt(ctx, targetName, scope, key); err != nil {
		return wire.Receipt{}, err
	}
	if receipt != nil {
		return *receipt, nil
	}
	return wire.Receipt{}, fence.Errorf(fence.NotFound, "There is no receipt for the key %q on %s: no such write was applied, unless a prune or a restore has lost its receipt.", key, scope)
}

func (s *Server) targetReceipt(ctx context.Context, name string, scope fence.Scope, key string) (*wire.Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	t, err := s.runners.target(name)
	if fence.CodeOf(err) == fence.NotFound { // not_found would read as "not applied"
		err = fence.Errorf(fence.Invalid, "%s", fence.DetailOf(err))
	}
	if err != nil {
		return nil, targetError(name, err)
	}
	receipt, err := target.Receipt(ctx, t, scope, key)
	if receipt != nil {
		receipt.Target = name
	}
	return receipt, targetError(name, err)
}
