package server

import (
	"context"
	"errors"
	"io"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// Admit lets a sealed ledger or target serve again, and reports what was lost.
func (s *Server) Admit(ctx context.Context, id auth.Identity, req wire.AdmitRequest) (wire.Admission, error) {
	return callThen(s, ctx, laneFor(id, urgent), defaultHoldWait, func(st *step) (then[wire.Admission], error) {
		report, root, err := st.Admit(id, req)
		return func(a *authority.Authority, overdue bool) (wire.Admission, bool, error) {
			has, _ := a.Witnessing(report.Epoch)
			_, settling := a.Target(req.Target, report.Epoch)
			if !overdue && (!has || settling || root != nil && !a.HoldSettled(*root)) {
				return report, false, nil
			}
			if root != nil {
				report.Hold = new(a.HoldView(id, *root))
			}
			return report, true, nil
		}, err
	})
}

// Backup returns a function that writes a consistent copy of the ledger.
func (s *Server) Backup(ctx context.Context, id auth.Identity) (func(io.Writer) error, error) {
	if err := s.do(ctx, laneFor(id, prompt), func(st *step) error { return st.BackedUp(id) }); err != nil {
		return nil, err
	}
	return func(w io.Writer) error {
		err := s.cfg.Ledger.Backup(ctx, w)
		if errors.Is(err, ledger.ErrUnsupported) {
			return fence.Errorf(fence.Invalid, "%v", err)
		}
		return err
	}, nil
}
