package postgres_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// books is a shop whose tables keep a record. The exempt login app stands for people,
// and is also the apply login, which is fenced like any other while it carries a grant.
type books struct {
	*shop
	target.Recorder
	grant  fence.Grant // the worker's, on everything
	tables []string
}

func newBooks(t testing.TB, server *testserver.PostgresServer) *books {
	s := newShop(t, server)
	return &books{shop: s, Recorder: s.target.(target.Recorder)}
}

// newestBooks runs a test in a new database on the newest server, and with -oldest on that too.
func newestBooks(t *testing.T, test func(*testing.T, *books)) {
	eachVersion(t, func(t *testing.T, v version) { test(t, newBooks(t, v.shared(t))) })
}

// cases run one after another in one database, each with tables and a grant of its own.
type cases map[string]func(*books)

func (c cases) run(t *testing.T, b *books) {
	for name, test := range c {
		t.Run(name, func(t *testing.T) {
			b.t = t
			b.reset()
			test(b)
		})
	}
}

func (c cases) onNewest(t *testing.T) { newestBooks(t, c.run) }

func (c cases) onEachVersion(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) { c.run(t, newBooks(t, v.shared(t))) })
}

// reset drops the tables, and gives the worker a new grant.
func (b *books) reset() {
	for _, p := range b.watch.Protections {
		b.must(b.target.Unprotect(b.ctx, p))
	}
	b.watch.Protections, b.tables = nil, nil
	b.exec(b.owner, `DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC`)
	b.grant = b.open(fence.Root)
}

// create runs statements as the owner, and records the named tables, each under its name and its column id.
func (b *books) create(statements string, tables ...string) {
	b.t.Helper()
	b.exec(b.owner, statements)
	for _, table := range tables {
		b.record(wire.Protection{Resource: table})
	}
}

func (b *books) record(p wire.Protection) {
	b.t.Helper()
	if p.Scope == "" {
		p.Scope = p.Resource + "/{id}"
	}
	p.Record, p.Exempt = true, []string{b.app}
	b.protect(p)
	b.tables = append(b.tables, p.Resource)
}

// work runs each of the statements as a transaction of the worker.
func (b *books) work(transactions ...string) {
	b.t.Helper()
	for _, statements := range transactions {
		b.accepts(b.grant, statements)
	}
}

func (b *books) person(statements string) { b.t.Helper(); b.exec(b.app, statements) }

// contents is the text of every row of the recorded tables.
func (b *books) contents() string {
	b.t.Helper()
	var parts []string
	for _, table := range b.tables {
		parts = append(parts, fmt.Sprintf(`(SELECT coalesce(string_agg(t::text, ' ' ORDER BY t::text COLLATE "C"), '') FROM %s t)`, table))
	}
	return b.value(strings.Join(parts, ` || ' | ' || `))
}

func (b *books) wantContents(want string) {
	b.t.Helper()
	if got := b.contents(); got != want {
		b.t.Fatalf("the tables hold\n%s\nand should hold\n%s", got, want)
	}
}

// worked selects the changes of the worker's grant.
func (b *books) worked() target.Selection {
	return target.Selection{Epochs: []fence.Epoch{b.grant.Epoch()}}
}

func (b *books) changes(s target.Selection) (all []wire.Change) {
	b.t.Helper()
	for after := ""; ; {
		page, next, err := b.Changes(b.ctx, s, after, 1000)
		b.must(err)
		if len(page) == 0 {
			return all
		}
		all, after = append(all, page...), next
	}
}

func (b *books) plan(u target.Undo) wire.UndoPart {
	b.t.Helper()
	u.ApplyURL = b.url(b.app)
	part, err := b.Undo(b.ctx, u)
	b.must(err)
	return part
}

// apply undoes as the server does, under a grant on the scopes that the driver asks for.
func (b *books) apply(u target.Undo) (wire.UndoPart, fence.Epoch) {
	b.t.Helper()
	scopes, err := b.UndoScopes(b.ctx, u.Selection, fence.MaxGrantScopes)
	b.must(err)
	if len(scopes) == 0 {
		scopes = []fence.Scope{"nothing"}
	}
	u.Grant = b.openSeveral(scopes[0], scopes[1:]...)
	return b.plan(u), u.Grant.Epoch()
}

// undo takes back all that the worker did.
func (b *books) undo() wire.UndoPart {
	b.t.Helper()
	part, _ := b.apply(target.Undo{Selection: b.worked()})
	if part.State != wire.UndoDone {
		b.t.Fatalf("the undo was not done: %s", asJSON(part))
	}
	return part
}

// restores checks that an undo of some transactions is planned, and leaves the tables as they were.
func (b *books) restores(transactions ...string) {
	b.t.Helper()
	before := b.contents()
	b.work(transactions...)
	after := b.contents()
	if after == before {
		b.t.Fatal("the work changed nothing")
	}
	if part := b.plan(target.Undo{Selection: b.worked()}); part.State != wire.UndoPlanned {
		b.t.Fatalf("the plan is %s", asJSON(part))
	}
	b.wantContents(after)
	b.undo()
	b.wantContents(before)
}

// refuses checks that an undo of the worker's changes gives a cause, and changes nothing.
func (b *books) refuses(cause string) wire.UndoPart {
	b.t.Helper()
	return b.refusesTo(target.Undo{Selection: b.worked()}, cause)
}

func (b *books) refusesTo(u target.Undo, cause string) wire.UndoPart {
	b.t.Helper()
	before := b.contents()
	part, _ := b.apply(u)
	if part.State != wire.UndoRefused || part.ConflictCount == 0 || !strings.Contains(part.Conflicts[0].Detail, cause) {
		b.t.Fatalf("want a refusal that says %q, got %s", cause, asJSON(part))
	}
	b.wantContents(before)
	return part
}

// skips undoes what has no conflict, and checks how many transactions it left out.
func (b *books) skips(want int64) wire.UndoPart {
	b.t.Helper()
	part, _ := b.apply(target.Undo{Selection: b.worked(), SkipConflicts: true})
	if part.State != wire.UndoDone || part.SkippedCount != want {
		b.t.Fatalf("want %d transactions left out, got %s", want, asJSON(part))
	}
	return part
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (b *books) wantJSON(value any, want string) {
	b.t.Helper()
	if got := asJSON(value); got != want {
		b.t.Fatalf("got  %s\nwant %s", got, want)
	}
}
