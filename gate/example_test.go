package gate_test

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var (
	db    pgfence.DB
	mux   *http.ServeMux
	lease *picket.Lease
)

func Example() {
	g, err := gate.New(gate.Config{Target: "billing", Scope: "refunds/{id}"})
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Handler: g.Wrap(mux)}
	log.Print(server.ListenAndServe(), g.Close(context.Background()))
}

func ExampleTransport() {
	transport, err := gate.Transport(nil, lease.Grant(), "https://billing.internal")
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: transport}
	if response, err := client.Post("https://billing.internal/refunds/17", "", nil); err == nil {
		defer response.Body.Close()
	}
}

func refund(w http.ResponseWriter, r *http.Request) {
	_, err := pgfence.Do(r.Context(), db, gate.GrantOf(r), r.Header.Get("Idempotency-Key"), func(tx pgx.Tx) error {
		_, err := tx.Exec(r.Context(), "UPDATE refunds SET paid = true WHERE id = $1", r.PathValue("id"))
		return err
	})
	if err != nil {
		gate.Refuse(w, err)
	}
}

func TestTheCodeInTheDocsIsTheExamples(t *testing.T) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	examples, err := os.ReadFile("example_test.go")
	testserver.Check(t, err)
	for _, block := range testserver.Blocks(t, "../docs/gates.md", "go") {
		testserver.Contains(t, squeeze(string(examples)), squeeze(block))
	}
}

func TestAServicePassesTheGrantToItsDatabase(t *testing.T) {
	pg, server, ctx := testserver.SharedPostgres(t), pickettest.Start(t), t.Context()
	database, login := pg.NewDatabase(t), pg.NewRole(t)
	pg.SQL(t, database, "CREATE TABLE refunds (id int PRIMARY KEY, paid bool); INSERT INTO refunds VALUES (17), (18), (19); GRANT ALL ON refunds TO "+login)
	_, err := server.Admin().AddTarget(ctx, wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: pg.URL("postgres", database)}})
	testserver.Check(t, err)
	_, err = server.Admin().Protect(ctx, "shop", wire.ProtectRequest{Resource: "public.refunds", Scope: "refunds/{id}"})
	testserver.Check(t, err)
	conn, err := pgx.Connect(ctx, pg.URL(login, database))
	testserver.Check(t, err)
	defer conn.Close(ctx)
	db, mux = conn, http.NewServeMux()
	mux.HandleFunc("POST /refunds/{id}", refund)
	service := httptest.NewServer(mux)
	defer service.Close()

	transport, err := gate.Transport(nil, gatetest.Grant(t, server.Worker("agent"), "refunds"), service.URL)
	testserver.Check(t, err)
	_, _, err = testserver.Fetch(transport, http.MethodPost, service.URL+"/refunds/17", nil, nil)
	testserver.Check(t, err)
	status, _, err := testserver.Fetch(nil, http.MethodPost, service.URL+"/refunds/18", nil, nil)
	testserver.Equal(t, "with no grant", []any{status, err}, []any{http.StatusForbidden, nil})
	server.Hold("refunds")
	_, _, err = testserver.Fetch(transport, http.MethodPost, service.URL+"/refunds/19", nil, nil)
	testserver.Is(t, err, picket.ErrFenced)
	var paid []int
	testserver.Check(t, conn.QueryRow(ctx, "SELECT array_agg(id) FROM refunds WHERE paid").Scan(&paid))
	testserver.Equal(t, "the paid refunds", paid, []int{17})
}
