package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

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
		findings, err = warnings(ctx, tx, read, slices.Concat(planned, others))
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
	return warnings(ctx, tx, read, protections)
}

// warnings judges what the scope of each resource reads, where some protections are in place.
func warnings(ctx context.Context, tx pgx.Tx, read map[string][]reads, protections []wire.Protection) ([]wire.Finding, error) {
	type row struct {
		Resource  string   `json:"resource"`
		Table     string   `json:"table"`
		Columns   []string `json:"columns"`
		Parent    bool     `json:"parent"`
		Protected bool     `json:"protected"`
	}
	enforced := map[string]bool{}
	for _, p := range slices.Backward(protections) { // the first for a resource counts
		enforced[p.Resource] = p.Mode != wire.Observe
	}
	rows := []row{}
	for resource, tables := range read {
		for _, r := range tables {
			rows = append(rows, row{resource, r.Table, r.Columns, r.Path != "", enforced[r.Table] || !enforced[resource]})
		}
	}
	return queryFindings(ctx, tx, sqlFile("warnings"), asJSON(rows))
}
