package server

import (
	"cmp"
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/documents"
	"github.com/picket/picket/wire"
)

// Result is the outcome of one write of a batch.
type Result struct {
	Written wire.Written
	Err     error
}

// write is a document write, parsed before it reaches the writer.
type write struct {
	wire.Write
	change *documents.Change
	// invalid waits until the fence has spoken: a stale worker must hear "stop", not "fix and retry".
	invalid error
	digest  string
	result  Result
}

func prepare(w wire.Write) write {
	p := write{Write: w}
	p.change, p.invalid = documents.Parse(w)
	path, _ := fence.ParseScope(w.Path)
	request := fence.Request{Method: w.Method, Path: string(path), ContentType: w.ContentType, IfMatch: w.IfMatch, Body: w.Body}
	if w.IfNoneMatch != "" {
		request.IfMatch += "\nunless " + w.IfNoneMatch
	}
	p.digest = authority.Digest(request)
	return p
}

// Write checks and applies one document write. The check, the revision, the
// receipt and the event share a transaction.
func (s *Server) Write(ctx context.Context, id auth.Identity, req wire.Write) (wire.Written, error) {
	w := prepare(req)
	o := &op{}
	o.run = func(st *step) {
		w.apply(st, id)
		o.needsLock = w.result.Err == nil
	}
	if err := s.submit(ctx, ordinary, o); err != nil {
		return wire.Written{}, err
	}
	return w.result.Written, w.result.Err
}

// Batch applies writes in order, each with a check and a result of its own.
func (s *Server) Batch(ctx context.Context, id auth.Identity, req wire.BatchRequest) ([]Result, error) {
	if len(req.Writes) > wire.MaxBatchWrites {
		return nil, fence.Errorf(fence.TooLarge, "writes has %d items; the limit is %d", len(req.Writes), wire.MaxBatchWrites)
	}
	writes := make([]write, len(req.Writes))
	for i, w := range req.Writes {
		writes[i] = prepare(w)
	}
	results := make([]Result, 0, len(writes))
	for len(results) < len(writes) {
		// A batch takes its turns with everyone else, so that it cannot delay a hold.
		rest, applied := writes[len(results):], 0
		o := &op{}
		o.run = func(st *step) {
			for ; applied < len(rest) && (applied == 0 || st.hasRoom() && !st.w.inTheWay()); applied++ {
				rest[applied].apply(st, id)
				o.needsLock = o.needsLock || rest[applied].result.Err == nil
			}
		}
		if err := s.submit(ctx, ordinary, o); err != nil {
			for range rest {
				results = append(results, Result{Err: err})
			}
			break
		}
		for i := range applied {
			results = append(results, rest[i].result)
		}
		if applied == 0 { // the caller has gone
			return nil, errAbandoned
		}
	}
	return results, nil
}

func (w *write) apply(st *step, id auth.Identity) { w.result.Written, w.result.Err = w.try(st, id) }

func (w *write) try(st *step, id auth.Identity) (wire.Written, error) {
	if err := cmp.Or(st.full, st.w.untidy); err != nil {
		return wire.Written{}, err
	}
	permit, err := st.CheckWrite(id, &w.Write, func(path fence.Scope) int64 {
		latest, _ := st.tx.Latest(path, false)
		return latest.FencingToken
	})
	if err != nil {
		return wire.Written{}, err
	}
	if w.invalid != nil {
		return wire.Written{}, w.invalid
	}
	keys := w.keys(permit)
	for _, key := range keys {
		if receipt, ok := st.tx.Receipt(permit.Path, key); ok {
			return w.repeat(permit, receipt)
		}
	}
	var current *wire.Revision
	latest, exists := st.tx.Latest(permit.Path, w.change.NeedsBody())
	if exists {
		current = &latest
	}
	body, err := w.change.Apply(current)
	if err != nil {
		return wire.Written{}, permit.Refuse(err)
	}
	next := wire.Revision{
		Path: permit.Path, Revision: latest.Revision + 1, Time: st.Time(), Epoch: permit.Epoch,
		FencingToken: latest.FencingToken, Executor: id.Name, Deleted: body == nil, Body: body,
	}
	if permit.Epoch == 0 {
		next.FencingToken = *w.FencingToken
	}
	next.Seq = st.Wrote(permit, next.Revision, w.Key, w.digest)
	st.tx.PutRevision(next)
	st.load += writeLoad + len(body)
	for _, key := range keys {
		st.tx.PutReceipt(wire.Receipt{
			Path: next.Path, Key: key, Revision: next.Revision, Epoch: next.Epoch, Executor: id.Name,
			Time: next.Time, Action: permit.Action, RequestDigest: w.digest,
		})
	}
	return wire.Written{Status: wire.Applied, Path: next.Path, Revision: next.Revision}, nil
}

// keys returns the keys of a write's receipts. An approved request always has its
// action's name, so no choice of key lets it apply twice.
func (w *write) keys(permit authority.Permit) (keys []string) {
	if permit.Action != "" {
		keys = append(keys, permit.Action)
	}
	if w.Key != "" && w.Key != permit.Action {
		keys = append(keys, w.Key)
	}
	return keys
}

func (w *write) repeat(permit authority.Permit, receipt wire.Receipt) (wire.Written, error) {
	if receipt.RequestDigest != w.digest || permit.Action != "" && receipt.Action != permit.Action {
		return wire.Written{}, permit.Refuse(fence.Errorf(fence.KeyReused,
			"The key %q was used on %s for another request, which made revision %d. Use a new key for a new request.", receipt.Key, permit.Path, receipt.Revision))
	}
	return wire.Written{Status: wire.AlreadyApplied, Path: permit.Path, Revision: receipt.Revision}, nil
}
