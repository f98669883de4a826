package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Warnings implements [target.Catalog].
func (t *Target) Warnings(ctx context.Context, planned, others []wire.Protection) (findings []wire.Finding, err error) {
	read := map[string][]reads{}
	for _, p := range planned {
		if !strings.Contains(p.Scope, "{") {
			continue
		}
		found, err := t.plan(ctx, p)
		if err != nil {
			return nil, err
		}
		read[p.Resource] = found.reads()
	}
	err = t.inFence(ctx, func(tx pgx.Tx) error {
		findings, err = warnings(ctx, tx, read, planned, slices.Concat(planned, others))
		return err
	})
	return findings, err
}

// installedWarnings is [Target.Warnings] for the protections as they were installed.
func installedWarnings(ctx context.Context, tx pgx.Tx, protections []wire.Protection) ([]wire.Finding, error) {
	tables, err := guardedTables(ctx, tx)
	if err != nil {
		return nil, err
	}
	read := map[string][]reads{}
	for _, g := range tables {
		read[g.Resource] = g.settings().Tables
	}
	return warnings(ctx, tx, read, protections, protections)
}

// warnings judges some protections, and what the scope of each resource reads, where all of protections are in place.
func warnings(ctx context.Context, tx pgx.Tx, read map[string][]reads, judged, protections []wire.Protection) ([]wire.Finding, error) {
	type row struct {
		Resource  string   `json:"resource"`
		Table     string   `json:"table"`
		Columns   []string `json:"columns"`
		Parent    bool     `json:"parent"`
		Protected bool     `json:"protected"`
	}
	enforced, recorded, scopes := map[string]bool{}, map[string]bool{}, map[string]string{}
	for _, p := range slices.Backward(protections) { // the first for a resource counts
		enforced[p.Resource], recorded[p.Resource], scopes[p.Resource] = p.Mode != wire.Observe, p.Record, p.Scope
	}
	parents := []string{}
	for _, p := range judged {
		if p.Record {
			parents = append(parents, p.Resource)
		}
	}
	rows := []row{}
	var gaps []wire.Finding
	for _, resource := range slices.Sorted(maps.Keys(read)) {
		named := map[string]bool{}
		for _, r := range read[resource] {
			rows = append(rows, row{resource, r.Table, r.Columns, r.Path != "", enforced[r.Table] || !enforced[resource]})
			if r.Path != "" && enforced[r.Table] && enforced[resource] && !named[r.Table] && !beneath(scopes[resource], r.Path, scopes[r.Table]) {
				named[r.Table] = true
				gaps = append(gaps, wire.Finding{
					Severity: wire.Gap, Check: "parent_scope", Resource: resource,
					Detail: fmt.Sprintf("Its scope comes from %s, but does not begin with that table's scope, %s. "+
						"So a grant that deletes or changes a row there can delete or move this table's rows outside its scopes, also under a hold.", r.Table, scopes[r.Table]),
					Fix: "Protect the two so that this table's scope begins with the parent's, as stores/{order_id->store}/{order_id} does with stores/{store}/{id}.",
				})
			}
		}
	}
	findings, err := queryFindings(ctx, tx, sqlFile("warnings"), asJSON(rows), parents, asJSON(recorded))
	return append(findings, gaps...), err
}

// beneath reports whether a child's template begins with that of the parent to which a path of foreign keys leads.
// A column that the child does not read by that path, such as the key itself, is taken to be the parent's.
func beneath(childScope, path, parentScope string) bool {
	child, _ := fence.ParseTemplate(childScope) // both were checked when they were protected
	parent, _ := fence.ParseTemplate(parentScope)
	return len(parent) <= len(child) && slices.EqualFunc(child[:len(parent)], parent, func(c, p fence.TemplatePart) bool {
		if !c.IsColumn || !p.IsColumn {
			return c == p
		}
		column, followed := strings.CutPrefix(c.Text, path+arrow)
		return !followed || column == p.Text
	})
}
