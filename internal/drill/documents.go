package drill

import (
	"context"
	"errors"
	"strconv"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// document is the one at the scratch scope's own path.
type document struct{ Scratch }

func openDocuments(_ context.Context, s Scratch) (Probe, error) { return document{s}, nil }

func (d document) String() string { return "the document " + string(d.Scope) }

func (document) Create(context.Context) (*wire.ProtectRequest, error) { return nil, nil }

func (d document) Remove(ctx context.Context) error {
	if _, err := d.Helper.Document(ctx, string(d.Scope), 0); err != nil {
		return err
	}
	lease, err := d.Helper.Acquire(ctx, string(d.Scope), picket.AcquireOptions{Wait: patiently})
	if err != nil {
		return err
	}
	return errors.Join(errOf(lease.Delete(ctx, string(d.Scope))), lease.Release())
}

func (d document) put(grant fence.Grant, value string) wire.Write {
	return wire.Write{Method: "PUT", Path: string(d.Scope), ContentType: wire.JSON, Body: strconv.Quote(value), Grant: grant}
}

func (d document) Write(ctx context.Context, w Worker, value string) error {
	return errOf(w.Client.Write(ctx, d.put(w.Grant, value)))
}

func (d document) Read(ctx context.Context) (value string, err error) {
	doc, err := d.Helper.Document(ctx, string(d.Scope), 0)
	if errors.Is(err, fence.NotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return value, doc.Decode(&value)
}

func (d document) Detours(stale Worker) []Detour {
	send := func(client *picket.Client, change func(*wire.Write)) func(context.Context) error {
		w := d.put(stale.Grant, "detour")
		change(&w)
		return func(ctx context.Context) error { return errOf(client.Write(ctx, w)) }
	}
	return []Detour{
		{"a PUT with no grant", send(stale.Client, func(w *wire.Write) { w.Grant = "" })},
		{"a PATCH", send(stale.Client, func(w *wire.Write) { w.Method, w.ContentType = "PATCH", wire.MergePatch })},
		{"a DELETE", send(stale.Client, func(w *wire.Write) { w.Method, w.ContentType, w.Body = "DELETE", "", "" })},
		{"a PUT with an outside token", send(stale.Client, func(w *wire.Write) { w.Grant, w.FencingToken = "", new(int64(fence.MaxEpoch)) })},
		{"a PUT with the operator's token", send(d.Admin, func(*wire.Write) {})},
		{"a batch", func(ctx context.Context) error {
			results, err := stale.Client.Batch(ctx, []wire.Write{d.put(stale.Grant, "detour")})
			if err != nil {
				return err
			}
			return results[0].Err
		}},
	}
}

func (document) Obstruct(context.Context, Worker) (func(context.Context) error, error) {
	return nil, CannotStage("Documents commit in the hold's own transaction. Only stopping the witness could make a hold partial, and that would stop every scope.")
}

func (document) Copy(context.Context) (Store, error) {
	return nil, CannotStage("Documents live in the ledger, and restoring that would seal your server. picket demo shows it on a scratch one.")
}
