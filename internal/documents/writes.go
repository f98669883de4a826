package documents

import (
	"context"
	"errors"
	"sync"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// writeLoad is about how many bytes a write stores besides its document.
const writeLoad = 768

// Result is the outcome of one write of a batch.
type Result struct {
	Written wire.Written
	Err     error
}

// write is a document write. Its body is parsed only once the fence has passed
// it: a stale worker must hear "stop", not "fix and retry", and must cost little.
type write struct {
	wire.Write
	path    fence.Scope
	pending Pending
	digest  string
	result  Result
}

func (w *write) takeDigest() {
	request := fence.Request{Method: w.Method, Path: string(w.path), ContentType: w.ContentType, IfMatch: w.IfMatch, Body: w.Body}
	if w.IfNoneMatch != "" {
		request.IfMatch += "\nunless " + w.IfNoneMatch
	}
	w.digest = authority.Digest(request)
}

// Write checks and applies one document write. The check, the revision, the
// receipt and the event share a transaction.
func (r *Receiver) Write(ctx context.Context, id auth.Identity, req wire.Write) (wire.Written, error) {
	writes := []write{{Write: req}}
	r.writeAll(ctx, id, writes)
	return writes[0].result.Written, writes[0].result.Err
}

// Batch applies writes in order, each with a check and a result of its own.
func (r *Receiver) Batch(ctx context.Context, id auth.Identity, req wire.BatchRequest) ([]Result, error) {
	if len(req.Writes) > wire.MaxBatchWrites {
		return nil, fence.Errorf(fence.TooLarge, "writes has %d items; the limit is %d", len(req.Writes), wire.MaxBatchWrites)
	}
	writes := make([]write, len(req.Writes))
	for i, w := range req.Writes {
		writes[i].Write = w
	}
	r.writeAll(ctx, id, writes)
	results := make([]Result, len(writes))
	for i := range writes {
		results[i] = writes[i].result
	}
	return results, nil
}

// writeAll gives each write its result. The writer applies the cheap ones itself.
// A costly one comes back from it once the fence has passed it, is prepared here,
// and goes to the writer again, which checks the fence again as it commits.
func (r *Receiver) writeAll(ctx context.Context, id auth.Identity, writes []write) {
	for i := range writes {
		w := &writes[i]
		w.path, _ = fence.ParseScope(w.Path) // the fence refuses a bad one
		w.pending = r.preparer.Begin(w.path, &w.Write)
		if len(w.Body) <= QuickBytes {
			w.takeDigest()
		}
	}
	defer func() { // also after a panic, or the slot would stay taken
		if len(writes) > 0 {
			writes[0].pending.Release()
		}
	}()
	var err error
	for len(writes) > 0 && err == nil {
		var done int
		if done, err = r.writeSome(ctx, id, writes); done > 0 {
			writes[0].pending.Release() // only the first can have been prepared
		}
		if writes = writes[done:]; errors.Is(err, ErrNotPrepared) {
			err = r.prepare(ctx, &writes[0])
		}
	}
	for i := range writes {
		writes[i].result = Result{Err: err}
	}
}

// writeSome takes one turn at the writer, so that a batch cannot delay a hold. It
// returns how many writes have their results, and why the next one could not be done.
func (r *Receiver) writeSome(ctx context.Context, id auth.Identity, writes []write) (int, error) {
	var done int
	var stopped error
	// The host returns early if the caller goes, and after that the step must leave the writes alone.
	var mu sync.Mutex
	var returned bool
	err := r.host.Commit(ctx, func(st Step) (accepted bool) {
		mu.Lock()
		defer mu.Unlock()
		for ; !returned && done < len(writes) && (done == 0 || st.HasRoom()); done++ {
			w := &writes[done]
			if w.result.Written, w.result.Err = w.try(st, id); errors.Is(w.result.Err, ErrNotPrepared) {
				stopped = w.result.Err
				break
			}
			accepted = accepted || w.result.Err == nil
		}
		return accepted
	})
	mu.Lock()
	defer mu.Unlock()
	if returned = true; err != nil {
		return 0, err
	}
	return done, stopped
}

func (r *Receiver) prepare(ctx context.Context, w *write) error {
	err := w.pending.Prepare(ctx, func() (*wire.Revision, error) {
		newest, err := r.ledger.Revision(ctx, w.path, 0)
		if err != nil {
			return nil, ledger.ReadError(err)
		}
		return newest, nil
	})
	if err == nil && w.digest == "" {
		w.takeDigest()
	}
	return err
}

func (w *write) try(st Step, id auth.Identity) (wire.Written, error) {
	if st.Refusal != nil {
		return wire.Written{}, st.Refusal
	}
	clearance, err := st.CheckWrite(id, &w.Write, func(path fence.Scope) int64 {
		latest, _ := st.Tx.Latest(path, false)
		return latest.FencingToken
	})
	if err != nil {
		return wire.Written{}, err
	}
	change, err := w.pending.Parse()
	if err != nil {
		return wire.Written{}, err
	}
	keys := w.keys(clearance)
	for _, key := range keys {
		if receipt, ok := st.Tx.Receipt(clearance.Path, key); ok {
			return w.repeat(clearance, receipt)
		}
	}
	if err := clearance.WithinBudget(); err != nil { // a repeat, above, changes nothing and costs nothing
		return wire.Written{}, err
	}
	var current *wire.Revision
	latest, exists := st.Tx.Latest(clearance.Path, change.NeedsBody())
	if exists {
		current = &latest
	}
	if err := clearance.AtRevision(latest.Revision); err != nil {
		return wire.Written{}, clearance.Refuse(err)
	}
	body, err := change.Apply(current)
	if errors.Is(err, ErrNotPrepared) {
		return wire.Written{}, err
	}
	if err != nil {
		return wire.Written{}, clearance.Refuse(err)
	}
	next := wire.Revision{
		Path: clearance.Path, Revision: latest.Revision + 1, Time: st.Time(), Epoch: clearance.Epoch,
		FencingToken: latest.FencingToken, Executor: id.Name, Deleted: body == nil, Body: body,
	}
	if clearance.Epoch == 0 {
		next.FencingToken = *w.FencingToken
	}
	next.Seq = st.Wrote(clearance, next.Revision, w.Key, w.digest)
	st.Tx.PutRevision(next)
	*st.Load += writeLoad + len(body)
	for _, key := range keys {
		st.Tx.PutReceipt(wire.Receipt{
			Path: next.Path, Key: key, Revision: next.Revision, Epoch: next.Epoch, Executor: id.Name,
			Time: next.Time, Action: clearance.Action, RequestDigest: w.digest,
		})
	}
	return wire.Written{Status: wire.Applied, Path: next.Path, Revision: next.Revision}, nil
}

// keys returns the keys of a write's receipts. An approved request always has its
// action's name, so no choice of key lets it apply twice.
func (w *write) keys(clearance authority.Clearance) (keys []string) {
	if clearance.Action != "" {
		keys = append(keys, clearance.Action)
	}
	if w.Key != "" && w.Key != clearance.Action {
		keys = append(keys, w.Key)
	}
	return keys
}

func (w *write) repeat(clearance authority.Clearance, receipt wire.Receipt) (wire.Written, error) {
	if receipt.RequestDigest != w.digest || clearance.Action != "" && receipt.Action != clearance.Action {
		return wire.Written{}, clearance.Refuse(fence.Errorf(fence.KeyReused,
			"The key %q was used on %s for another request, which made revision %d. Use a new key for a new request.", receipt.Key, clearance.Path, receipt.Revision))
	}
	return wire.Written{Status: wire.AlreadyApplied, Path: clearance.Path, Revision: receipt.Revision}, nil
}
