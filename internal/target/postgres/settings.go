package postgres

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/wire"
)

// arrow follows a foreign key in a scope template.
const arrow = "->"

// settings is what a guard's comment keeps. Unlike a row, a comment is also in a dump of the schema alone.
type settings struct {
	Protection wire.Protection `json:"protection"`
	Tables     []reads         `json:"tables"`
}

// reads is a table and the columns that a protection's scope depends on there.
type reads struct {
	// Path leads to a parent table, as line_id->draft_id does. It is empty for the protected table.
	Path    string   `json:"path"`
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
	// Numbers has every column that the table had when it was protected.
	Numbers map[string]int `json:"numbers,omitempty"`
}

func (p plan) reads() []reads {
	all := []reads{{Table: p.Resource, Columns: p.Columns()}}
	sources := p.sources
	for _, part := range p.template {
		if !part.IsColumn {
			continue
		}
		keys := strings.Split(part.Text, arrow)
		for i, step := range sources[0].steps {
			all = append(all, reads{Path: strings.Join(keys[:i+1], arrow), Table: step.Parent, Columns: step.Columns})
		}
		sources = sources[1:]
	}
	return all
}

// Settings and Reads are for settings.sql.
func (p plan) Settings() string { return asJSON(p.protection) }
func (p plan) Reads() string    { return asJSON(p.reads()) }

// asJSON is for values that always have an encoding.
func asJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// guarded is a table that has the fence's triggers.
type guarded struct {
	Guard    string
	OID      int64
	Resource string
	Comment  string
}

// settings returns zero for the guard of an older Picket, and after a dump without comments.
func (g guarded) settings() (s settings) {
	if json.Unmarshal([]byte(g.Comment), &s) != nil || guardName(s.Protection.Resource) != g.Guard {
		return settings{}
	}
	return s
}

func guardedTables(ctx context.Context, tx pgx.Tx) ([]guarded, error) {
	rows, _ := tx.Query(ctx, sqlFile("guards"))
	return pgx.CollectRows(rows, pgx.RowToStructByPos[guarded])
}

// Installed implements [target.Copyable].
func (t *Target) Installed(ctx context.Context) (protections []wire.Protection, err error) {
	err = t.inFence(ctx, func(tx pgx.Tx) error {
		tables, err := guardedTables(ctx, tx)
		for _, g := range tables {
			p := g.settings().Protection
			if p.Resource == "" {
				p.Resource = g.Resource
			}
			if !slices.ContainsFunc(protections, func(q wire.Protection) bool { return q.Resource == p.Resource }) {
				protections = append(protections, p)
			}
		}
		return err
	})
	return protections, err
}
