package compat

import (
	"slices"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const applyVariable = "COMPAT_APPLY"

// setVariables tells a server where the target is, since that differs from the recording.
func (in installation) setVariables(t *testing.T, kind string) {
	t.Setenv(targetVariable(kind), in.target.location())
	if p, ok := in.target.(postgresTarget); ok {
		t.Setenv(applyVariable, p.server.URL(exemptLogin, p.name))
	}
}

func (in installation) applyLogin() (source wire.TargetSource) {
	if _, ok := in.target.(postgresTarget); ok {
		source.URLEnv = applyVariable
	}
	return source
}

func (s *session) undo(grant wire.GrantRequest) wire.Undo {
	s.Helper()
	return must(s.as("admin").Undo(s.Context(), wire.UndoRequest{Epoch: grant.Grant.Epoch(), Apply: true, Reason: "Wrong numbers"}, nil))(s)
}

// writeBoth changes a document, and the target if that keeps a record.
func (s *session) writeBoth(grant wire.GrantRequest, key, body string) {
	s.Helper()
	must(s.put(grant, key, body))(s)
	switch s.target.(type) {
	case postgresTarget, gitTarget:
		s.writeTarget(grant, key)
	}
}

func (s *session) fillUndoAndBudget() {
	const scope = "drafts/6"
	must(s.as("admin").SetPolicy(s.Context(), wire.PolicyRequest{Prefix: scope, MaxRows: new(int64(3)), MaxRowsHourly: new(int64(1000))}))(s)
	wrong := s.acquire("agent", wire.AcquireRequest{Scope: scope})
	s.writeBoth(wrong, "wrong", "0")
	must(s.as("agent").Release(s.Context(), wrong))(s)
	s.undo(wrong)
	s.Capped = s.acquire("agent", wire.AcquireRequest{Scope: scope})
	s.writeBoth(s.Capped, "first", "1")
	s.writeBoth(s.Capped, "second", "2")
	must(s.as("admin").Audit(s.Context(), "shop"))(s) // this puts the last transactions into the evidence
}

// budgetAndUndoWork spends the rest of the recorded budget, and takes back the changes from before and after the recording.
func (s *session) budgetAndUndoWork() {
	s.writeBoth(s.Capped, "third", "3")
	s.refused("a fourth document", errOf(s.put(s.Capped, "fourth", "4")), fence.OverBudget)
	if p, counts := s.target.(postgresTarget); counts {
		s.refused("a fourth row", errOf(p.write(s.T, nil, s.Capped, "fourth")), fence.OverBudget)
	}
	s.hold(wire.HoldRequest{Scope: s.Capped.Scope})
	s.undo(s.Capped)
	s.refused("the document that the grant made", errOf(s.as("admin").Document(s.Context(), s.Capped.Scope, 0)), fence.NotFound)
	switch target := s.target.(type) {
	case postgresTarget:
		testserver.Equal(s, "the row after the undo", target.server.SQL(s.T, target.name, "SELECT n FROM drafts WHERE id = 6"), "0")
	case gitTarget:
		testserver.Equal(s, "the branch that the grant made", target.Git(s, "for-each-ref", "refs/heads/drafts/6"), "")
	default:
		return
	}
	if findings := must(s.as("admin").Audit(s.Context(), "shop"))(s).Findings; slices.ContainsFunc(findings, func(f wire.Finding) bool { return f.Severity == wire.Gap }) {
		s.Errorf("the audit finds %+v", findings)
	}
}
