package postgres_test

import (
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
)

func TestAStandbyInTheURLIsPassedOver(t *testing.T) {
	if testing.Short() {
		t.Skip("starts two servers")
	}
	t.Parallel()
	s := newShop(t, testserver.Postgres(t))
	url := testserver.WithHostsFirst(s.url(s.owner)+"&connect_timeout=60", s.server.Standby(t).Port)
	s.target = s.driver(url)
	grant, entry := s.mint("drafts/17")
	s.install(target.Batch{Open: []fence.Entry{entry}})
	s.accepts(grant, update17)
	s.wantClear(s.hold("drafts/17", grant))
	s.rejects(grant, update17, fence.ReceiverHeld)

	s.server.Stop()
	wantError(t, s.driver(url).Setup(s.ctx, target.Owner{}), fence.Invalid, "standby")
}
