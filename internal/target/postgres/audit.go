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
	s, err := t.snapshot(ctx, cursor{})
	if err != nil {
		return nil, err
	}
	findings := s.findings(protections)
	err = t.inFence(ctx, func(tx pgx.Tx) error {
		query := func(resource, file string, args ...any) error {
			f := wire.Finding{Resource: resource}
			rows, _ := tx.Query(ctx, sqlFile(file), args...)
			_, err := pgx.ForEachRow(rows, []any{&f.Severity, &f.Check, &f.Detail, &f.Fix}, func() error {
				findings = append(findings, f)
				return nil
			})
			return err
		}
		for _, p := range protections {
			if err := query(p.Resource, "audit", p.Resource, append([]string{}, p.Exempt...)); err != nil {
				return err
			}
		}
		if err := query("", "audit_database", exemptEverywhere(protections)); err != nil {
			return err
		}
		altered, err := alteredFunctions(ctx, tx)
		findings = append(findings, altered...)
		return err
	})
	return findings, err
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
		for _, login := range p.Exempt {
			add(wire.Note, "exempt", fmt.Sprintf("The login %s writes without a grant, even under a hold.", login), "Let no worker use it.")
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(s.Protections)) {
		if !slices.ContainsFunc(protections, func(p wire.Protection) bool { return p.Resource == resource }) {
			findings = append(findings, wire.Finding{
				Severity: wire.Note, Check: "unlisted", Resource: resource,
				Detail: "The table has the fence's triggers, but the ledger does not list it, so grants may not reach it.",
				Fix:    "Run picket protect for it.",
			})
		}
	}
	return findings
}

func exemptEverywhere(protections []wire.Protection) []string {
	logins := []string{}
	for i, p := range protections {
		if i == 0 {
			logins = append(logins, p.Exempt...)
		}
		logins = slices.DeleteFunc(logins, func(login string) bool { return !slices.Contains(p.Exempt, login) })
	}
	return logins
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
