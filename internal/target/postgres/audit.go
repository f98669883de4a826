package postgres

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/wire"
)

// Audit implements [target.Target].
func (t *Target) Audit(ctx context.Context, protections []wire.Protection) ([]wire.Finding, error) {
	s, err := t.snapshot(ctx, cursor{}, nil)
	if err != nil {
		return nil, err
	}
	findings := s.findings(protections)
	err = t.inFence(ctx, func(tx pgx.Tx) error {
		listed := asJSON(append([]wire.Protection{}, protections...))
		for _, file := range []string{"audit", "audit_database"} {
			found, err := queryFindings(ctx, tx, sqlFile("audit_subjects")+sqlFile(file), listed)
			if findings = append(findings, found...); err != nil {
				return err
			}
		}
		warned, err := installedWarnings(ctx, tx, protections)
		if findings = append(findings, warned...); err != nil {
			return err
		}
		altered, err := alteredFunctions(ctx, tx)
		findings = append(findings, altered...)
		return err
	})
	return findings, err
}

// queryFindings runs a query whose columns are a resource, a severity, a check, a detail and a fix.
func queryFindings(ctx context.Context, tx pgx.Tx, query string, args ...any) ([]wire.Finding, error) {
	rows, _ := tx.Query(ctx, query, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (f wire.Finding, err error) {
		err = row.Scan(&f.Resource, &f.Severity, &f.Check, &f.Detail, &f.Fix)
		return f, err
	})
}

// findings compares the ledger's protections with the installed ones.
func (s snapshot) findings(protections []wire.Protection) (findings []wire.Finding) {
	for _, p := range protections {
		add := func(severity, check, detail, fix string) {
			findings = append(findings, wire.Finding{Severity: severity, Check: check, Resource: p.Resource, Detail: detail, Fix: fix})
		}
		if fault := s.fault(p); fault != "" {
			add(wire.Gap, "trigger", "The protection is not intact: "+fault+".", "To repair it, "+remedy(fault)+".")
		}
		if s.Protections[p.Resource].Outdated {
			add(wire.Note, "outdated", "The table has an older Picket's triggers, which are slower and reject every grant that has a budget.", "Run picket protect for it again.")
		}
		if p.Mode == wire.Observe {
			add(wire.Gap, "observe", "The table is in observe mode, which rejects nothing.", "Run picket protect again with --mode enforce.")
		}
	}
	findings = append(findings, exemptions(protections, func(p wire.Protection) []string { return p.Exempt }, "exempt",
		"The login %s writes without a grant, even under a hold.", "Let no worker use it.")...)
	return append(findings, exemptions(protections, func(p wire.Protection) []string { return p.ExemptMarked }, "exempt_marked",
		"The login %s writes without a grant while it sets picket.unfenced to on. Any of its sessions can, so this guards against accidents only.",
		"To bind a worker that may be hostile, give it a login of its own.")...)
}

// exemptions returns a note for each exempt login and table, or one for a login that is exempt on many.
func exemptions(protections []wire.Protection, logins func(wire.Protection) []string, check, detail, fix string) (findings []wire.Finding) {
	const few = 3
	tables := map[string][]string{}
	for _, p := range protections {
		for _, login := range logins(p) {
			tables[login] = append(tables[login], p.Resource)
		}
	}
	for _, login := range slices.Sorted(maps.Keys(tables)) {
		f := wire.Finding{Severity: wire.Note, Check: check, Detail: fmt.Sprintf(detail, login), Fix: fix}
		if n := len(tables[login]); n > few {
			f.Detail += fmt.Sprintf(" That applies to %d tables, which picket target show lists.", n)
			findings = append(findings, f)
			continue
		}
		for _, f.Resource = range tables[login] {
			findings = append(findings, f)
		}
	}
	return findings
}

var plpgsqlFunction = regexp.MustCompile(`(?s)CREATE (?:OR REPLACE )?FUNCTION picket\.(\w+)\([^;]*?AS \$\$(.*?)\$\$;`)

// olderFunctions has the digest of each function in each older format.
//
//go:embed sql/older_functions.json
var olderFunctions []byte

// bodyDigest ignores white space, since a migration tool may have changed the line endings.
func bodyDigest(body string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(strings.Fields(body), " "))))
}

// alteredFunctions compares the fence's PL/pgSQL with what its format has.
func alteredFunctions(ctx context.Context, tx pgx.Tx) (findings []wire.Finding, err error) {
	var format int
	var installed map[string]string
	err = tx.QueryRow(ctx, `SELECT (SELECT version FROM picket.state), jsonb_object_agg(proname, prosrc) FROM pg_proc WHERE pronamespace = 'picket'::regnamespace`).
		Scan(&format, &installed)
	if err != nil {
		return nil, err
	}
	wanted := map[string]string{}
	for _, match := range plpgsqlFunction.FindAllStringSubmatch(schemaSQL(), -1) {
		wanted[match[1]] = bodyDigest(match[2])
	}
	if format < currentFormat {
		var older map[int]map[string]string
		if err := json.Unmarshal(olderFunctions, &older); err != nil {
			return nil, err
		}
		wanted = older[format]
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if bodyDigest(installed[name]) != wanted[name] {
			findings = append(findings, wire.Finding{
				Severity: wire.Gap, Check: "function", Detail: fmt.Sprintf("The function picket.%s is missing or was altered.", name),
				Fix: "Restore it from the output of picket target add --print-sql.",
			})
		}
	}
	return findings, nil
}
