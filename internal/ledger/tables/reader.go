package tables

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/semaphore"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Statements that a transaction and the Reader both use.
const (
	SelectRecord     = "SELECT " + RecordColumns + " FROM records WHERE kind = $1 AND key = $2"
	SelectLatest     = "SELECT " + RevisionColumns + " FROM revisions WHERE path = $1 ORDER BY revision DESC LIMIT 1"
	SelectLatestBody = "SELECT " + RevisionColumns + ", body FROM revisions WHERE path = $1 ORDER BY revision DESC LIMIT 1"
	SelectReceipt    = "SELECT " + ReceiptColumns + " FROM receipts WHERE path = $1 AND key = $2"
	selectExtent     = "SELECT (SELECT seq FROM events WHERE body IS NOT NULL ORDER BY seq LIMIT 1), (SELECT max(seq) FROM events)"
)

// page is how many rows one query of a long read takes, so that none keeps a
// connection or an old snapshot for long.
const page = 1000

// Query runs one statement and returns all its rows.
type Query func(ctx context.Context, sql string, args ...any) ([]Row, error)

// Reader implements ledger.Reader. One that searches must come from [NewReader].
type Reader struct {
	Query Query
	turn  *semaphore.Weighted
}

// NewReader returns a Reader whose searches take turns.
func NewReader(query Query) Reader { return Reader{query, semaphore.NewWeighted(1)} }

// scan runs a query of a search. Long ones run one at a time, so that however many
// searches there are, short reads find a connection and a processor free.
func (r Reader) scan(ctx context.Context, long bool, sql string, args ...any) ([]Row, error) {
	if long {
		if err := r.turn.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer r.turn.Release(1)
	}
	return r.Query(ctx, sql, args...)
}

// Records calls fn for each record of a kind, in the order of their keys.
func (r Reader) Records(ctx context.Context, kind string, fn func(key string, value []byte) error) error {
	return r.RecordsAfter(ctx, kind, "", fn)
}

// RecordsAfter is Records from a key on, without that key. With "" it leaves out nothing.
func (r Reader) RecordsAfter(ctx context.Context, kind, from string, fn func(key string, value []byte) error) error {
	for {
		compare := ">"
		if from == "" {
			compare = ">="
		}
		rows, err := r.Query(ctx, "SELECT key, value FROM records WHERE kind = $1 AND key "+compare+" $2 ORDER BY key LIMIT $3", kind, from, int64(page))
		if err != nil {
			return err
		}
		for _, row := range rows {
			from = row.Text(0)
			if err := fn(from, row.Bytes(1)); err != nil {
				return err
			}
		}
		if len(rows) < page {
			return nil
		}
	}
}

// Extent returns the first seq that is not pruned, and the last seq.
func (r Reader) Extent(ctx context.Context) (first, last int64, err error) {
	rows, err := r.Query(ctx, selectExtent)
	if err != nil {
		return 0, 0, err
	}
	if first, last = rows[0].Int(0), rows[0].Int(1); first == 0 {
		first = last + 1
	}
	return first, last, nil
}

// Hashes returns stored hashes by their tlog indexes.
func (r Reader) Hashes(ctx context.Context, indexes []int64) ([]tlog.Hash, error) {
	return r.HashesWith(ctx, indexes, nil)
}

// HashesWith is Hashes for a ledger whose newest events are not in the table yet. The caller gives their rows in elsewhere, by seq.
func (r Reader) HashesWith(ctx context.Context, indexes []int64, elsewhere map[int64]Row) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, 0, len(indexes))
	for chunk := range slices.Chunk(indexes, page) {
		seqs := make([]int64, len(chunk))
		for i, index := range chunk {
			if index < 0 {
				return nil, fmt.Errorf("no hash has the index %d", index)
			}
			seqs[i] = SeqOfHash(index)
		}
		rows, err := r.Query(ctx, "SELECT seq, hashes FROM events WHERE seq IN ("+list(seqs)+")")
		if err != nil {
			return nil, err
		}
		stored := make(map[int64][]tlog.Hash, len(rows))
		for _, row := range rows {
			if stored[row.Int(0)], err = row.hashes(1); err != nil {
				return nil, err
			}
		}
		for i, index := range chunk {
			if row := elsewhere[seqs[i]]; row != nil {
				if stored[seqs[i]], err = row.hashes(5); err != nil {
					return nil, err
				}
			}
			level, _ := tlog.SplitStoredHashIndex(index)
			if level >= len(stored[seqs[i]]) {
				return nil, fmt.Errorf("the ledger has no hash %d: event %d is pruned or was never written", index, seqs[i])
			}
			hashes = append(hashes, stored[seqs[i]][level])
		}
	}
	return hashes, nil
}

// SeqOfHash returns the event that a hash is stored with: the last leaf of its subtree.
func SeqOfHash(index int64) int64 {
	level, n := tlog.SplitStoredHashIndex(max(index, 0))
	return (n + 1) << level
}

func list(numbers []int64) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.FormatInt(n, 10)
	}
	return strings.Join(texts, ", ")
}

// Revision returns one revision with its body, the newest for 0, or nil.
func (r Reader) Revision(ctx context.Context, path fence.Scope, revision int64) (*wire.Revision, error) {
	sql, args := SelectLatestBody, []any{string(path)}
	if revision != 0 {
		sql, args = "SELECT "+RevisionColumns+", body FROM revisions WHERE path = $1 AND revision = $2", append(args, revision)
	}
	rows, err := r.Query(ctx, sql, args...)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return new(rows[0].Revision()), nil
}

// Revisions lists those below before, newest first.
func (r Reader) Revisions(ctx context.Context, path fence.Scope, before int64, limit int) ([]wire.Revision, error) {
	rows, err := r.Query(ctx, "SELECT "+RevisionColumns+" FROM revisions WHERE path = $1 AND revision < $2 ORDER BY revision DESC LIMIT $3",
		string(path), orAll(before), orAll(int64(limit)))
	var revisions []wire.Revision
	for _, row := range rows {
		revisions = append(revisions, row.Revision())
	}
	return revisions, err
}

func orAll(bound int64) int64 {
	if bound <= 0 {
		return math.MaxInt64
	}
	return bound
}

// selectHeads returns the newest revisions of $3 paths between $1 and $2. It
// steps from path to path, so the number of revisions does not matter.
const selectHeads = `WITH RECURSIVE heads (head, n) AS (
		SELECT (SELECT path FROM revisions WHERE path > $1 AND path < $2 ORDER BY path LIMIT 1), 1
		UNION ALL
		SELECT (SELECT path FROM revisions WHERE path > head AND path < $2 ORDER BY path LIMIT 1), n + 1
		FROM heads WHERE head IS NOT NULL AND n < $3)
	SELECT ` + RevisionColumns + ` FROM heads CROSS JOIN revisions
	WHERE path = head AND revision = (SELECT max(revision) FROM revisions newest WHERE newest.path = head) ORDER BY head`

// Documents lists the newest revision of each document that is not deleted.
func (r Reader) Documents(ctx context.Context, under fence.Scope, after string, limit int) ([]wire.Revision, error) {
	var documents []wire.Revision
	var rows []Row
	var err error
	from, to := beneath(under)
	if from != "" && string(under) > after {
		rows, err = r.Query(ctx, SelectLatest, string(under))
	}
	from = max(from, after)
	for done := false; err == nil; {
		for _, row := range rows {
			if revision := row.Revision(); !revision.Deleted {
				if documents = append(documents, revision); len(documents) == limit {
					return documents, nil
				}
			}
			from = max(from, row.Text(0))
		}
		if done {
			return documents, nil
		}
		n := min(max(orAll(int64(limit)), 100), page)
		rows, err = r.scan(ctx, n > page/4, selectHeads, from, to, n)
		done = int64(len(rows)) < n
	}
	return nil, err
}

// beneath returns the bounds, both excluded, of the scopes strictly beneath s;
// for the root, of all scopes. No UTF-8 text has the byte 0xff.
func beneath(s fence.Scope) (from, to string) {
	if s == fence.Root || s == "" {
		return "", "\xff"
	}
	return string(s) + "/", string(s) + string('/'+1)
}

// FindReceipt returns a receipt, or nil.
func (r Reader) FindReceipt(ctx context.Context, path fence.Scope, key string) (*wire.Receipt, error) {
	rows, err := r.Query(ctx, SelectReceipt, string(path), key)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return new(rows[0].Receipt()), nil
}
