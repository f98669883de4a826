package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// auditRest is how many times as long as an audit took the next one waits, so that they use little of a target's time.
const auditRest = 20

// Audit looks for ways around the fence at a target.
func (s *Server) Audit(ctx context.Context, id auth.Identity, name string) (wire.Audit, error) {
	view, t, err := s.reach(ctx, id, "audit", name, authority.Staff...)
	if err != nil {
		return wire.Audit{}, err
	}
	task, err := read(s, ctx, id, func(st *step) (authority.AuditTask, error) { return st.BeginAudit(name), nil })
	if err != nil {
		return wire.Audit{}, err
	}
	findings, err := s.audit(ctx, t, task)
	if err != nil {
		return wire.Audit{}, targetError(name, err)
	}
	if view.Record != nil { // this reads the whole record, so the server's own audits leave it out
		findings = slices.Concat(findings, s.auditRecord(ctx, name), s.auditApply(ctx, t, task))
	}
	audit := wire.Audit{Target: name, Findings: append([]wire.Finding{}, findings...)}
	slices.SortStableFunc(audit.Findings, func(a, b wire.Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	for _, f := range findings {
		if f.Severity == wire.Gap {
			audit.Gaps++
		}
	}
	return audit, nil
}

// audit performs one audit, and gives its outcome to the authority, whose holds name the gaps.
func (s *Server) audit(ctx context.Context, t target.Target, task authority.AuditTask) (findings []wire.Finding, err error) {
	defer func() {
		if p := recover(); p != nil { // one target's driver must not take the others down
			err = fmt.Errorf("the driver failed: %v", p)
		}
		_ = s.do(ctx, ordinary, func(st *step) error { // if this fails, the audit is still due
			st.AuditDone(task, findings, err)
			return nil
		})
	}()
	auditing, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	return t.Audit(auditing, task.Protections)
}

// keepAudited audits each target whenever the authority finds that due, one audit at a time for each.
func (s *Server) keepAudited(ctx context.Context) {
	var busy sync.Map
	var audits sync.WaitGroup
	defer audits.Wait()
	for sleep(ctx, s.cfg.Poll) {
		if s.published.Load().status.Targets == 0 {
			continue
		}
		due, _ := call(s, ctx, ordinary, func(st *step) ([]authority.AuditTask, error) { return st.AuditsDue(), nil })
		for _, task := range due {
			if _, taken := busy.LoadOrStore(task.Target, true); taken {
				continue
			}
			audits.Go(func() {
				defer busy.Delete(task.Target)
				if t, err := s.runners.target(task.Target); err == nil {
					began := time.Now()
					_, _ = s.audit(ctx, t, task) // a hold reports a failure as a target that is not audited
					sleep(ctx, min(auditRest*time.Since(began), setupTimeout))
				}
			})
		}
	}
}
