package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAPreviewSetsTheDocumentBesideWhatItWouldBecome(t *testing.T) {
	t.Parallel()
	s, ctx := daemontest.Start(t, daemontest.Options{}), t.Context()
	worker, person := s.Worker("a"), s.Client()
	lease, err := worker.Acquire(ctx, "d", picket.AcquireOptions{TTL: time.Hour})
	testserver.Check(t, err)
	_, err = lease.Put(ctx, "d/1", []byte(`{"n":1,"price":1.10}`))
	testserver.Check(t, err)

	const stored, absent = `{"n":1,"price":1.10}`, "absent"
	for i, c := range []struct {
		request                     fence.Request
		current, proposed, obstacle string
	}{
		{fence.Request{Method: "PATCH", Path: "d/1", Body: `{"n":2}`}, stored, `{"n":2,"price":1.10}`, ""},
		{fence.Request{Method: "DELETE", Path: "d/1"}, stored, absent, ""},
		{fence.Request{Method: "PUT", Path: "d/2", Body: "null"}, absent, "null", ""},
		{fence.Request{Method: "PUT", Path: "d/1", Body: "3", IfMatch: `"7"`}, stored, "3", "at revision 1"},
		{fence.Request{Method: "PATCH", Path: "d/1", Body: `[{"op":"test","path":"/n","value":5}]`}, stored, absent, "/n"},
		{fence.Request{Method: "DELETE", Path: "d/2"}, absent, absent, "does not exist"},
	} {
		x, err := worker.Propose(ctx, wire.ProposalRequest{Action: fmt.Sprint("p", i), Request: c.request, Reason: "why"})
		testserver.Check(t, err)
		p, err := person.Preview(ctx, x.Action)
		testserver.Check(t, err)
		text := func(value *string) string {
			if value == nil {
				return absent
			}
			return *value
		}
		if text(p.Current) != c.current || text(p.Proposed) != c.proposed || !strings.Contains(p.Obstacle, c.obstacle) ||
			p.Applicable != (c.obstacle == "") || !strings.Contains(p.Displaces, "a owns d") {
			t.Errorf("%+v: now %s, proposed %s, in %+v", c.request, text(p.Current), text(p.Proposed), p)
		}
		approval := wire.ProposalApproval{Digest: x.Digest, TTLMs: 60_000, Reason: "yes", ExpectRevision: new(*p.Revision + 1)}
		if _, err := person.ApproveProposal(ctx, x.Action, approval); fence.CodeOf(err) != fence.PreconditionFailed {
			t.Errorf("%+v is approved at a revision that it does not have: %v", c.request, err)
		}
		approval.ExpectRevision = p.Revision
		if _, err := person.ApproveProposal(ctx, x.Action, approval); (err == nil) != p.Applicable {
			t.Errorf("%+v is applicable: %t, and its approval gives %v", c.request, p.Applicable, err)
		}
	}
}

func TestFinishedActionsArePagedNewestFirstWithinPrefixes(t *testing.T) {
	t.Parallel()
	s, ctx := daemontest.Start(t, daemontest.Options{}), t.Context()
	worker, person := s.Worker("a"), s.Client()
	finish := func(name, path, body string) {
		_, err := worker.Propose(ctx, wire.ProposalRequest{Action: name, Request: fence.Request{Method: "PUT", Path: path, Body: body}, Reason: "why"})
		if err == nil {
			_, err = person.Decline(ctx, name, "no")
		}
		if err != nil {
			t.Error(err)
		}
	}
	finish("oldest", "mine/1", `"`+strings.Repeat("x", 2000)+`"`)
	finish("older", "mine/2", "1")
	var flood sync.WaitGroup
	for i := range 100 {
		flood.Go(func() {
			for j := range 51 {
				finish(fmt.Sprintf("other-%d-%d", i, j), "other/1", "1")
			}
		})
	}
	flood.Wait()
	finish("newest", "mine/3", "1")

	narrow, err := picket.New(picket.Config{URLs: []string{s.URL}, Token: s.CreateToken(wire.TokenRequest{Name: "narrow", Roles: []wire.Role{wire.Approver}, Scopes: []string{"mine"}})})
	testserver.Check(t, err)
	defer narrow.Close()
	var pages []string
	for q, more := (wire.ListQuery{State: wire.Finished}), true; more; more = q.After != "" {
		list, err := narrow.Approvals(ctx, q)
		testserver.Check(t, err)
		page := ""
		for _, x := range list.Approvals {
			page += fmt.Sprintf("%s:%t ", x.Action, x.BodyOmitted)
		}
		pages, q.After = append(pages, page), list.Next
	}
	if got, want := strings.Join(pages, "| "), "newest:false | older:false oldest:true "; got != want {
		t.Errorf("the pages are %q, want %q", got, want)
	}
}
