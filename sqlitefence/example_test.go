package sqlitefence_test

import (
	"context"
	"database/sql"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/sqlitefence"
)

func restock(ctx context.Context, db *sql.DB, grant fence.Grant) (applied bool, err error) {
	write := sqlitefence.Write{Grant: grant, Scope: "drafts/17", Key: "restock-week-12", Payload: "+10"}
	return sqlitefence.Do(ctx, db, write, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE drafts SET n = n + 10 WHERE id = 17`)
		return err
	})
}

func raise() (fence.Request, error) {
	return sqlitefence.Statement{
		SQL:  `UPDATE drafts SET n = ? WHERE id = 17 AND n = 30`,
		Args: []any{45},
		Rows: 1,
	}.Request("shop", "drafts/17")
}

// The Go code in the manual is the code above.
func TestManual(t *testing.T) {
	s := newShop(t)
	manual, err := os.ReadFile("../docs/sqlite.md")
	s.must(err)
	source, err := os.ReadFile("example_test.go")
	s.must(err)
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(manual, -1)
	if len(blocks) != 2 {
		t.Fatalf("the manual has %d Go blocks, and this test runs 2", len(blocks))
	}
	for _, block := range blocks {
		if !strings.Contains(string(source), string(block[1])) {
			t.Errorf("not tested:\n%s", block[1])
		}
	}

	w := s.grant(fence.Entry{Scope: "drafts/17"})
	s.do(w, "", `UPDATE drafts SET n = 20 WHERE id = 17`)
	for _, want := range []bool{true, false} {
		if applied, err := restock(t.Context(), s.db, w.Grant); applied != want || err != nil {
			t.Fatalf("applied %v, %v", applied, err)
		}
	}
	request, err := raise()
	s.must(err)
	if !strings.Contains(string(manual), request.Body) {
		t.Errorf("the manual does not show the body %s", request.Body)
	}
	_, err = sqlitefence.Apply(t.Context(), s.db, s.grant(fence.Entry{Scope: "drafts/17", Action: "raise", Request: &request}).Grant, request)
	s.must(err)
	s.want(count, 45)
}
