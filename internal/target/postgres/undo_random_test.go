package postgres_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

var undoSeeds = flag.Int("undo-seeds", 4, "how many random schemas to undo random work in")

// The values that random columns take, by type.
var samples = [][]string{
	{"text", `''`, `'a "b" \ (c),'`, `'NULL'`, `E'x\ny'`},
	{"float8", `0.1::float8 + 0.2`, `'-0'`, `'NaN'`, `1e-300`},
	{"numeric", `1.0`, `1.00`, `-5`},
	{"json", `'{"a":  1}'`, `'{"a": 1}'`, `'null'`},
	{"timestamptz", `'2024-03-04 05:06:07.000008+02'`, `'infinity'`},
	{"bytea", `'\x00'`, `''`, `'\x5c22'`},
	{"text[]", `'{}'`, `'{NULL,"NULL"}'`, `'[0:0]={"a b"}'`},
	{"interval", `'1 day'`, `'24 hours'`, `'-1 mon +2 days'`},
	{"point", `'(1,2)'`, `'(0.1,-0)'`},
}

// randomTable has a key id, a tag that never changes, a unique column place, and a column memo that only the editor writes.
type randomTable struct {
	name, parent string
	values       [][]string // the samples of the columns v0, v1 and so on
	columns      []string   // those that are compared
}

type randomWorld struct {
	*books
	*rand.Rand
	schema  []randomTable
	nextID  int
	history []string
}

func oneOf[T any](w *randomWorld, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *randomWorld) addTable() {
	t := randomTable{name: fmt.Sprint("t", len(w.schema)), columns: []string{"id", "born", "place", "ref", "children"}}
	partitioned := w.IntN(4) == 0
	definition := "id " + oneOf(w, "int", "bigint", "numeric") + " PRIMARY KEY, tag serial, born int, memo int NOT NULL DEFAULT 0, children int NOT NULL DEFAULT 0, place int"
	if !partitioned {
		definition += oneOf(w, "", " UNIQUE", " UNIQUE", " UNIQUE DEFERRABLE")
	}
	definition += ", ref int"
	if parent := w.IntN(len(w.schema) + 1); parent < len(w.schema) || !partitioned {
		t.parent = fmt.Sprint("t", parent)
		definition += " REFERENCES " + t.parent + oneOf(w, "", " ON DELETE CASCADE", " ON DELETE CASCADE", " ON DELETE SET NULL", " ON DELETE RESTRICT") +
			oneOf(w, "", " ON UPDATE CASCADE") + oneOf(w, "", "", " INITIALLY DEFERRED")
	}
	for i := range 1 + w.IntN(3) {
		t.values, t.columns = append(t.values, oneOf(w, samples...)), append(t.columns, fmt.Sprint("v", i))
		definition += fmt.Sprintf(", v%d %s", i, t.values[i][0])
	}
	if w.IntN(3) == 0 {
		definition += ", twice int GENERATED ALWAYS AS (place * 2) STORED"
	}
	if w.IntN(3) == 0 {
		definition, t.columns = definition+", serial int GENERATED ALWAYS AS IDENTITY", append(t.columns, "serial")
	}
	statements := fmt.Sprintf("CREATE TABLE %s (%s)", t.name, definition)
	if partitioned {
		statements += fmt.Sprintf(` PARTITION BY RANGE (id); CREATE TABLE %[1]s_low PARTITION OF %[1]s FOR VALUES FROM (0) TO (4); CREATE TABLE %[1]s_rest PARTITION OF %[1]s DEFAULT`, t.name)
	}
	if t.parent != "" && t.parent != t.name && w.IntN(2) == 0 { // it fires before the fence's trigger or after it
		statements += fmt.Sprintf(`; CREATE FUNCTION count_%[1]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			UPDATE %[2]s SET children = children - 1 WHERE id = OLD.ref; UPDATE %[2]s SET children = children + 1 WHERE id = NEW.ref; RETURN NULL; END $$;
			CREATE TRIGGER %[3]s AFTER INSERT OR DELETE OR UPDATE OF ref ON %[1]s FOR EACH ROW EXECUTE FUNCTION count_%[1]s()`, t.name, t.parent, oneOf(w, "a_count", "z_count"))
	}
	for id := 1; id <= 6; id++ {
		statements += "; " + w.insert(t, id, fmt.Sprint(id), id, fmt.Sprint(1+w.IntN(id)))
	}
	w.schema, w.history = append(w.schema, t), append(w.history, statements)
	w.create(statements)
}

func (w *randomWorld) value(sample []string) string {
	return oneOf(w, append([]string{"NULL"}, sample[1:]...)...)
}

func (w *randomWorld) insert(t randomTable, id int, born string, place int, ref string) string {
	columns, values := "id, born, place, ref", fmt.Sprint(id, ", ", born, ", ", place, ", ", ref)
	for i, sample := range t.values {
		columns, values = fmt.Sprint(columns, ", v", i), values+", "+w.value(sample)
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", t.name, columns, values)
}

func (w *randomWorld) statement() string {
	t := oneOf(w, w.schema...)
	some := oneOf(w, fmt.Sprint("id = ", 1+w.IntN(8)), fmt.Sprint("id = ", 1+w.IntN(8)), fmt.Sprint("id % 3 = ", w.IntN(3)), "id > 6")
	ref := "NULL"
	if t.parent != "" && w.IntN(4) > 0 {
		ref = fmt.Sprintf("(SELECT id FROM %s ORDER BY id %s LIMIT 1 OFFSET %d)", t.parent, oneOf(w, "ASC", "DESC"), w.IntN(3))
	}
	switch w.nextID++; w.IntN(9) {
	case 0:
		return w.insert(t, oneOf(w, w.nextID, 1+w.IntN(8)), "NULL", oneOf(w, w.nextID, 1+w.IntN(8)), ref)
	case 1:
		return fmt.Sprintf("DELETE FROM %s WHERE %s", t.name, some)
	case 2:
		return fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", t.name, w.nextID, 1+w.IntN(8))
	case 3:
		return fmt.Sprintf("UPDATE %s SET ref = %s WHERE %s", t.name, ref, some)
	case 4:
		return fmt.Sprintf("UPDATE %[1]s SET place = -%[4]d WHERE place = %[2]d; UPDATE %[1]s SET place = %[2]d WHERE place = %[3]d; UPDATE %[1]s SET place = %[3]d WHERE place = -%[4]d",
			t.name, 1+w.IntN(6), 1+w.IntN(6), w.nextID)
	case 5:
		return fmt.Sprintf("UPDATE %s SET place = place - 1 WHERE %s", t.name, oneOf(w, "true", some))
	default:
		i := w.IntN(len(t.values))
		return fmt.Sprintf("UPDATE %s SET v%d = %s WHERE %s", t.name, i, w.value(t.values[i]), some)
	}
}

// tablesState maps each row's table and tag to the text of its columns. The test reads it for
// itself, so that what it expects owes nothing to the record.
type tablesState map[string][]string

func (w *randomWorld) state(conn *pgx.Conn) tablesState {
	var selects []string
	for _, t := range w.schema {
		selects = append(selects, fmt.Sprintf("SELECT '%[1]s ' || tag, ARRAY[quote_nullable(%s::text)] FROM %[1]s", t.name, strings.Join(t.columns, "::text), quote_nullable(")))
	}
	state := tablesState{}
	var key string
	var row []string
	rows, _ := conn.Query(w.ctx, strings.Join(selects, " UNION ALL "))
	_, err := pgx.ForEachRow(rows, []any{&key, &row}, func() error {
		state[key] = slices.Clone(row)
		return nil
	})
	w.must(err)
	return state
}

// takeBack reverses one transaction, and returns a row in which that would overwrite someone's work.
func (s tablesState) takeBack(before, after tablesState) (clash string) {
	keys := maps.Clone(before)
	maps.Copy(keys, after)
	for key := range keys {
		switch was, left := before[key], after[key]; {
		case was == nil || left == nil:
			if !slices.Equal(s[key], left) {
				return key
			}
			if s[key] = slices.Clone(was); was == nil {
				delete(s, key)
			}
		default:
			for i := range was {
				if was[i] != left[i] {
					if s[key] == nil || s[key][i] != left[i] {
						return key
					}
					s[key][i] = was[i]
				}
			}
		}
	}
	return ""
}

// edit adds to the memos of the first rows until it is stopped, and then returns what each should hold.
func (w *randomWorld) edit(seed uint64) (stop func() map[string]int) {
	conn, random, memos := w.connect(w.app), rand.New(rand.NewPCG(seed, 1)), map[string]int{}
	stopped, done := make(chan struct{}), make(chan error, 1)
	go func() {
		defer conn.Close(w.ctx)
		for {
			select {
			case <-stopped:
				done <- nil
				return
			default:
			}
			table, id := w.schema[random.IntN(len(w.schema))].name, 1+random.IntN(6)
			// The pause leaves the processor to the others.
			tag, err := conn.Exec(w.ctx, fmt.Sprintf("SELECT pg_sleep(0.003); UPDATE %s SET memo = memo + 1 WHERE id = %d AND born = id", table, id))
			if err != nil && sqlState(err) != "40001" { // as when the row has moved to another partition
				done <- err
				return
			} else if err == nil {
				memos[fmt.Sprint(table, " ", id)] += int(tag.RowsAffected())
			}
		}
	}()
	return func() map[string]int {
		close(stopped)
		w.must(<-done)
		return memos
	}
}

// TestUndoOfRandomWork has an editor write a column of their own all the time. With even seeds everything
// must then be undone. With odd seeds a rival also writes anything at all between the worker's transactions.
func TestUndoOfRandomWork(t *testing.T) {
	newestBooks(t, func(t *testing.T, b *books) {
		for seed := range uint64(*undoSeeds) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				b.t = t
				b.reset()
				w := &randomWorld{books: b, Rand: rand.New(rand.NewPCG(seed, 0)), nextID: 100}
				defer func() {
					if t.Failed() {
						t.Log(strings.Join(w.history, ";\n"))
					}
				}()
				w.undoRandomWork(seed, seed%2 == 1)
			})
		}
	})
}

func (w *randomWorld) undoRandomWork(seed uint64, rival bool) {
	for range 2 + w.IntN(3) {
		w.addTable()
	}
	for _, t := range w.schema {
		w.record(wire.Protection{Resource: t.name})
	}
	worker, other := w.connect(w.worker), w.connect(w.app)
	_, err := worker.Exec(w.ctx, `SELECT set_config('picket.current_grant', $1, false)`, string(w.grant))
	w.must(err)
	run := func(conn *pgx.Conn, who, statements string) {
		if _, err := conn.Exec(w.ctx, statements); err == nil {
			w.history = append(w.history, who+statements)
		} else if !strings.HasPrefix(sqlState(err), "23") && sqlState(err) != "0A000" { // breaking a constraint is part of the game
			w.t.Fatalf("%s: %v", statements, err)
		}
	}

	type transaction struct {
		id            string
		before, after tablesState
	}
	var worked []transaction
	stop, cursor := w.edit(seed), ""
	for range 16 {
		statements := w.statement()
		for range w.IntN(3) {
			statements += "; " + w.statement()
		}
		before := w.state(other)
		run(worker, "/* worker */ ", statements)
		var page []wire.Change
		page, cursor, err = w.Changes(w.ctx, w.worked(), cursor, 1000)
		if w.must(err); len(page) > 0 {
			worked = append(worked, transaction{page[0].Transaction, before, w.state(other)})
		}
		if rival && w.IntN(4) == 0 {
			run(other, "/* rival */ ", w.statement())
		}
	}

	want := w.state(other)
	all := target.Selection{Scope: fence.Root, Epochs: w.worked().Epochs}
	part, _ := w.apply(target.Undo{Selection: all})
	if part.State == wire.UndoRefused && rival {
		w.wantJSON(w.state(other), asJSON(want))
		part, _ = w.apply(target.Undo{Selection: all, SkipConflicts: true})
	}
	memos := stop()
	if part.State != wire.UndoDone || part.Transactions+part.SkippedCount != int64(len(worked)) {
		w.t.Fatalf("of %d transactions: %s", len(worked), asJSON(part))
	}
	w.t.Logf("undid %d transactions and left out %d", part.Transactions, part.SkippedCount)
	for _, tx := range slices.Backward(worked) {
		if slices.ContainsFunc(part.Skipped, func(s wire.Skipped) bool { return s.Transaction == tx.id }) {
			continue
		}
		if clash := want.takeBack(tx.before, tx.after); clash != "" {
			w.t.Fatalf("undoing %s overwrote someone's work in %s: %s", tx.id, clash, asJSON(part))
		}
	}
	w.wantJSON(w.state(other), asJSON(want))
	for row, memo := range memos {
		table, id, _ := strings.Cut(row, " ")
		var got int
		w.must(other.QueryRow(w.ctx, fmt.Sprintf("SELECT coalesce(max(memo), %d) FROM %s WHERE born = %s", memo, table, id)).Scan(&got))
		if got != memo {
			w.t.Fatalf("the memo of %s is %d, and the editor made it %d", row, got, memo)
		}
	}
}
