package server

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

var errNoRehearsals = fence.Errorf(fence.Invalid, "This server takes no proposals of rows.")

func (s *Server) proposableRows(context.Context, auth.Identity, *wire.ProposalRequest) error {
	return errNoRehearsals
}

func (s *Server) approveRows(context.Context, auth.Identity, wire.Approval, wire.ProposalApproval) (wire.Approval, error) {
	return wire.Approval{}, errNoRehearsals
}
