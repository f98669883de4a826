//go:build unix

package console

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// store is a PostgreSQL target with products, orders and their lines, which are recorded, and visits, which are not.
type store struct {
	*site
	db                      *testserver.PostgresServer
	database, person, login string
}

// pauseKey is an advisory lock for which a change to the last product waits.
const pauseKey = 42

func (s *site) store(products int) *store {
	db := testserver.SharedPostgres(s.t)
	owner, applier := db.NewRole(s.t, "IN ROLE pg_signal_backend"), db.NewRole(s.t)
	st := &store{site: s, db: db, database: db.NewDatabase(s.t, "OWNER "+owner), person: db.NewRole(s.t), login: db.NewRole(s.t)}
	db.SQL(s.t, st.database, fmt.Sprintf(`SET ROLE %s;
		CREATE TABLE products (id int PRIMARY KEY, name text, price numeric NOT NULL);
		CREATE TABLE orders (id int PRIMARY KEY, customer text);
		CREATE TABLE lines (id int PRIMARY KEY, order_id int NOT NULL REFERENCES orders ON DELETE CASCADE, quantity int);
		CREATE TABLE visits (id int PRIMARY KEY);
		INSERT INTO products SELECT n, 'Product ' || n, n + 0.50 FROM generate_series(1, %[2]d) n;
		INSERT INTO orders VALUES (1, 'Corner shop'), (2, NULL);
		INSERT INTO lines VALUES (1, 1, 5), (2, 1, NULL), (3, 2, 7);
		CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(%d); RETURN NEW; END';
		CREATE TRIGGER pause BEFORE UPDATE ON products FOR EACH ROW WHEN (NEW.id = %[2]d) EXECUTE FUNCTION pause();
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO %[4]s, %s, %s`, owner, products, pauseKey, st.person, st.login, applier))
	s.Expect(s.t, 0, "target", "add", "db", db.URL(owner, st.database), "--apply-url", db.URL(applier, st.database))
	for table, scope := range map[string]string{"products": "shop/products/{id}", "orders": "shop/orders/{id}", "lines": "shop/orders/{order_id}/{id}"} {
		s.Expect(s.t, 0, "protect", "db", "public."+table, "--scope", scope, "--exempt", st.person, "--record")
	}
	s.Expect(s.t, 0, "protect", "db", "public.visits", "--scope", "shop/visits/{id}")
	return st
}

func (st *store) connect(login string) *pgx.Conn {
	conn, err := pgx.Connect(st.t.Context(), st.db.URL(login, st.database))
	testserver.Check(st.t, err)
	st.t.Cleanup(func() { _ = conn.Close(st.t.Context()) })
	return conn
}

func (st *store) exec(conn *pgx.Conn, statements ...string) {
	st.t.Helper()
	for _, statement := range statements {
		_, err := conn.Exec(st.t.Context(), statement)
		testserver.Check(st.t, err)
	}
}

// under connects as the agents' login, with a grant.
func (st *store) under(lease wire.Lease) *pgx.Conn {
	conn := st.connect(st.login)
	st.exec(conn, fmt.Sprintf("SET picket.current_grant = '%s'", string(lease.Grant)))
	return conn
}

// pause keeps an undo from finishing until resume is called.
func (st *store) pause() (resume func()) {
	conn := st.connect(st.person)
	st.exec(conn, fmt.Sprintf("SELECT pg_advisory_lock(%d)", pauseKey))
	return func() { st.exec(conn, "SELECT pg_advisory_unlock_all()") }
}

func (st *store) has(want string) {
	st.t.Helper()
	testserver.Equal(st.t, "the tables", st.contents() == want, true)
}

func (st *store) contents() string {
	return st.db.SQL(st.t, st.database, `SELECT (SELECT string_agg(p::text, '' ORDER BY id) FROM products p),
		(SELECT string_agg(o::text, '' ORDER BY id) FROM orders o), (SELECT string_agg(l::text, '' ORDER BY id) FROM lines l)`)
}

func TestAnOperatorHoldsReadsAndUndoes(t *testing.T) {
	s, b := start(t)
	shop := s.store(6000)
	repaired := strings.Replace(shop.contents(), `"Product 17"`, "Renamed", 1)
	worker := s.agent("agent-a")
	lease := worker.queue(wire.AcquireRequest{Scope: "shop", MaxRows: 10_000})()
	conn := shop.under(lease)
	shop.exec(conn, `DELETE FROM orders WHERE id = 1`, `UPDATE products SET price = 0`)
	shop.exec(shop.connect(shop.person), `UPDATE products SET name = 'Renamed' WHERE id = 17`)
	worker.begin(lease, "mail-1", "Announce the new prices")
	spoiled := shop.contents()

	t.Log("while the agent has its grant, an undo is planned and not offered")
	b.signIn(s.token("on-call", wire.Operator))
	b.see("tr", "shop", "agent-a", "6,003 of 10,000 rows")
	b.shoot("budget")
	b.click("Its changes")
	b.click("Plan an undo")
	b.see(".callout", "A grant is in the way", "agent-a")
	b.shoot("undo-blocked")
	testserver.Equal(t, "the undo is offered", b.offers("Undo 6,003 changes"), false)

	t.Log("stop")
	b.click("Overview")
	b.click("Hold shop")
	b.decide("Hold this scope", "The prices are zero")
	b.see(`[data-hold="shop"]`, "Full containment", "Fenced: the built-in documents", "still in flight", "Nothing else is covered")
	b.shoot("held")

	t.Log("see")
	b.click("under the grant that it ended")
	b.see("h2", "6,003 recorded changes")
	b.see(`td[data-title="Updated"]`, "6,000")
	b.see("tr", "public.lines db 2")
	b.see("section", "Not recorded", "public.visits")
	b.see(".diff", fmt.Sprintf("Epoch %d of agent-a, at db", lease.Epoch), "deleted public.orders id=1 customer removed Corner shop", "quantity removed NULL")
	b.see(".changes li", "updated public.products id=17 price 17.50 → 0")
	b.until(`() => document.querySelectorAll(".diff h4").length === 2 && document.querySelectorAll(".changes li").length === 50`)
	b.shoot("changes")
	b.click("Next page")
	b.see(".changes li:first-child", "id=48 price 48.50")

	t.Log("undo")
	b.click("Plan an undo")
	b.see(".callout", "It would take back 6,003 changes")
	b.see("section", "Calls that cannot be taken back", "mail-1")
	b.see("section", "Not recorded, so not taken back", "public.visits")
	b.shoot("undo-plan")
	shop.has(spoiled)
	resume := shop.pause()
	b.click("Undo 6,003 changes")
	b.shoot("undo-confirm")
	b.decide("Undo", "It zeroed the prices")
	b.see(".callout:has(progress)", "Taking the changes back", "db: ")
	b.shoot("undo-running")
	b.click("Holds")
	b.click("An undo is running")
	b.see(".callout:has(progress)", "Taking the changes back")
	resume()
	b.see(".callout", "Took back 6,003 changes", "No hold was lifted")
	b.shoot("undo-done")
	shop.has(repaired)

	t.Log("the hold still stands")
	b.click("Go to the holds")
	b.see(`[data-hold="shop"]`, "The prices are zero", "Full containment")
	if _, err := conn.Exec(t.Context(), `UPDATE products SET price = 0`); err == nil || !strings.Contains(err.Error(), "receiver_held") {
		t.Errorf("the agent's next write: %v", err)
	}
	b.click("under the grant that it ended")
	b.see(".changes li", "id=17", "undone by epoch")
	b.click("Plan an undo")
	b.see(".callout", "nothing to take back", "An earlier undo took back 6,003 changes")

	t.Log("an auditor reads and is offered no undo, and another team's operator sees no row")
	b.click("See these changes")
	b.switchTo(s.token("auditor", wire.Auditor))
	b.see("h2", "6,003 recorded changes")
	testserver.Equal(t, "an auditor is offered an undo", b.offers("Plan an undo"), false)
	b.switchTo(s.token("neighbour", wire.Operator, "drafts"))
	b.see("h2", "0 recorded changes")
	b.gone(".diff")
}

// press reaches a control with the Tab key alone, and presses Enter.
func (b *tab) press(label string) {
	b.t.Helper()
	b.until(find, label)
	testserver.Eventually(b.t, "the focus on "+label, func() bool {
		b.do(chromedp.KeyEvent(kb.Tab))
		there, _ := evaluate[bool](b, `(label) => (`+find+`)(label) === document.activeElement`, label)
		return there
	})
	b.do(chromedp.KeyEvent(kb.Enter))
}

func TestAConflictAndHostileValuesByKeyboardOnAPhone(t *testing.T) {
	s, b := start(t)
	shop := s.store(3)
	const markup = `<img src=x onerror=alert(1)>&amp;`
	const hostile, shown = markup + "\u202egnp.exe\x1b", markup + "U+202Egnp.exeU+001B"
	long, person := strings.Repeat("w", 500), shop.connect(shop.person)
	shop.exec(person, `UPDATE products SET name = '`+long+`old' WHERE id = 2`)
	repaired := shop.contents()
	worker := s.agent("agent-a")
	lease := worker.acquire("shop")
	shop.exec(shop.under(lease), `UPDATE products SET name = '`+hostile+`' WHERE id = 1`, `UPDATE products SET name = '`+long+`new' WHERE id = 2`,
		`UPDATE orders SET customer = CASE id WHEN 1 THEN '' ELSE 'NULL' END`)
	worker.release(lease)
	shop.exec(person, `UPDATE products SET name = '<b>Mine</b>' WHERE id = 1`)
	repaired, spoiled := strings.Replace(repaired, `"Product 1"`, "<b>Mine</b>", 1), shop.contents()
	s.Expect(t, 0, "hold", "shop", "--reason", "The names are wrong")

	b.do(chromedp.EmulateViewport(390, 800))
	b.scheme("dark")
	b.signIn(s.token("on-call", wire.Operator))
	b.press("since an hour before it")
	b.see(".changes li", "id=1 name Product 1 → "+shown)
	b.see(".changes li", "wold", "wnew")
	b.see(".changes li", `customer Corner shop → ""`)
	b.see(".changes li", `customer NULL → "NULL"`)
	b.isSound("changes")
	b.press("Show all")
	b.see("dialog pre", long+"old")
	b.press("Close")

	b.press("Plan an undo")
	b.see(".callout", "1 conflict: this undo would be refused")
	b.see("tr", "public.products id=1", "name: the worker left "+shown+", and now it is <b>Mine</b>")
	b.isSound("conflict")
	b.gone(".callout .danger")
	b.press("Plan with conflicts skipped")
	b.see(".callout", "It would take back 3 changes", "1 conflicting transaction stays")
	shop.has(spoiled)
	b.press("Undo 3 changes")
	b.typeText("All but the first")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see(".callout", "Took back 3 changes", "1 conflicting transaction stays")
	b.see(`[data-part="db"]`, "Left as they are", "it has a conflict")
	b.isSound("skipped")
	shop.has(repaired)

	t.Log("an epoch that cannot be read does not widen the selection")
	b.visit("#/undo?scope=shop&epoch=4x")
	b.see("#page .problem", "An epoch is a whole number")
}

// lossy stands before the server. While lose is set, the reply to a request with that text in it is lost.
func (s *site) lossy(b *tab) (lose *atomic.Value) {
	proxy, lose := forward(func() string { return s.URL }), new(atomic.Value)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if text, _ := lose.Load().(string); text != "" && bytes.Contains(body, []byte(text)) {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	s.t.Cleanup(front.Close)
	b.expectLog("status of 502", "net::ERR_")
	b.do(chromedp.Navigate(front.URL))
	return lose
}

func TestAnUndoOfUnknownOutcomeSaysSo(t *testing.T) {
	s, b := start(t)
	shop := s.store(3)
	repaired := shop.contents()
	shop.exec(shop.under(s.agent("agent-a").acquire("shop")), `UPDATE products SET price = 0`)
	s.Expect(t, 0, "hold", "shop", "--reason", "The prices are zero")
	spoiled := shop.contents()
	lose, token := s.lossy(b), s.token("on-call", wire.Operator)
	b.signIn(token)
	b.visit("#/undo?scope=shop")

	t.Log("the operator stops it")
	b.click("Undo 3 changes")
	resume := shop.pause()
	b.decide("Undo", "Too soon")
	b.see(".callout", "db: ", "A new hold on shop/products/1 stops it")
	b.click("Hold shop/products/1")
	b.see("dialog .seen", "on-call")
	b.decide("Hold this scope", "Wait")
	b.see(`[data-hold="shop/products/1"]`, "Full containment", "ended 1 grant")
	b.until(`() => !history.back()`)
	b.see(".callout", "receiver_held")
	resume()
	shop.has(spoiled)
	b.visit("#/undo?scope=shop")

	t.Log("the server dies in the middle")
	b.expectLog("status of 401", "status of 404")
	b.click("Undo 3 changes")
	resume = shop.pause()
	b.decide("Undo", "The first try")
	b.see(".callout", "Taking the changes back", "db: ")
	s.Kill()
	resume()
	s.Start(t)
	b.signIn(token)
	b.see(".callout", "It is not known how this undo ended")
	b.shoot("undo-unknown")
	testserver.Eventually(t, "the target to be ready", func() bool {
		target, err := s.admin.Target(t.Context(), "db")
		return err == nil && target.State == wire.Ready
	})
	b.click("See what is left")

	t.Log("the undo is done, and its reply is lost")
	lose.Store(`"apply":true`)
	b.click("Undo 3 changes")
	b.decide("Undo", "The second try")
	b.see(".callout", "The reply was lost: the undo may have been done")
	testserver.Eventually(t, "the undo to end", func() bool {
		scope, err := s.admin.Scope(t.Context(), "shop")
		return err == nil && len(scope.Outstanding)+len(scope.Holds[0].Outstanding) == 0 && shop.contents() == repaired
	})
	b.do(chromedp.Reload())
	b.see(".callout", "An earlier undo took back 3 changes")
	b.shoot("undo-lost")

	t.Log("the hold names a gap in the fence")
	shop.db.SQL(t, shop.database, "GRANT TRIGGER ON products TO PUBLIC")
	s.Expect(t, 1, "audit", "db")
	b.click("Holds")
	b.see(`[data-hold="shop"] .coverage`, "Gaps: a worker can get around the fence", "gap db public.products:")
	b.shoot("gap")

	t.Log("a record that cannot be read is not an empty one")
	shop.db.SQL(t, "postgres", fmt.Sprintf(`ALTER DATABASE %s ALLOW_CONNECTIONS false;`, shop.database))
	shop.db.SQL(t, "postgres", fmt.Sprintf(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '%s'`, shop.database))
	b.visit("#/changes?scope=shop")
	b.see(".callout", "The changes at db are missing here")
	b.see("h2", "At least 0 recorded changes")
	b.shoot("unreadable")
	b.visit("#/undo?scope=shop")
	b.see(".callout", "This undo would be refused", "cannot be read")
}
