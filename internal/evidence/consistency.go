package evidence

import (
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/internal/ledger"
)

// Prover returns the consistency proof (RFC 6962) between two sizes of a log. It need not be
// trusted, since the proof is checked against two signed checkpoints.
type Prover func(from, to int64) ([]string, error)

// Prove shows that the first from events of the stored log are the start of its first to events.
func Prove(ctx context.Context, r ledger.Reader, from, to int64) ([]string, error) {
	hashes, err := tlog.ProveTree(to, from, tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		return readHashes(ctx, r, indexes)
	}))
	if err != nil {
		if first, _, unread := r.Extent(ctx); unread == nil && from < first-1 {
			err = fmt.Errorf("%w: it starts at event %d", ErrPruned, first)
		}
		return nil, err
	}
	proof := make([]string, len(hashes))
	for i, hash := range hashes {
		proof[i] = hash.String()
	}
	return proof, nil
}

// checkByProof compares the export with a checkpoint of the witness that its own hashes do not reach.
func (v *verifier) checkByProof(prove Prover, unproved *Failure) *Failure {
	older, newer := v.tree, v.witness
	if older.N > newer.N {
		older, newer = newer, older
	}
	texts, err := prove(older.N, newer.N)
	if err != nil {
		unproved.Detail += ". The server gave no proof: " + err.Error()
		return unproved
	}
	proof := make(tlog.TreeProof, len(texts))
	for i, text := range texts {
		proof[i], _ = tlog.ParseHash(text) // what does not parse fails the check
	}
	if tlog.CheckTree(proof, newer.N, newer.Hash, older.N, older.Hash) != nil {
		return v.fail(Forked, 1, "the server's proof does not show that the export and the witness have the same events 1 to %d: "+
			"the ledger was restored, or rewritten and signed again, or the server is another installation's", older.N).through(older.N)
	}
	v.report.WitnessedThrough, v.report.Later = older.N, newer.N-v.tree.N
	return nil
}
