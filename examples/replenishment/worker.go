package main

import (
	"context"
	"encoding/json"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/pgfence"
)

// worker is an agent that works on one draft at a time.
type worker struct {
	client     *picket.Client
	db         *pgxpool.Pool
	supplier   string
	store, sku string
	lease      *picket.Lease
}

func (w *worker) take(ctx context.Context, store, sku string) (err error) {
	w.store, w.sku = store, sku
	scope := "drafts/" + fence.Segment(store) + "/" + fence.Segment(sku)
	w.lease, err = w.client.Acquire(ctx, scope, picket.AcquireOptions{Wait: time.Minute})
	return err
}

const draftSQL = `INSERT INTO drafts (store, sku, quantity) VALUES ($1, $2, $3)
	ON CONFLICT (store, sku) DO UPDATE SET quantity = $3, status = 'draft', order_id = NULL`

func (w *worker) draft(ctx context.Context, quantity int) error {
	_, err := pgfence.Do(ctx, w.db, w.lease.Grant(), "", func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, draftSQL, w.store, w.sku, quantity)
		return err
	})
	return err
}

// order sends the draft to the supplier, once for each round of replenishment
// however many workers attempt it.
func (w *worker) order(ctx context.Context, round string) error {
	// From here on the web application leaves the draft alone.
	var quantity int
	_, err := pgfence.Do(ctx, w.db, w.lease.Grant(), "", func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `UPDATE drafts SET status = 'ordering' WHERE store = $1 AND sku = $2 RETURNING quantity`, w.store, w.sku).Scan(&quantity)
	})
	if err != nil {
		return err
	}
	effect, err := w.lease.Effect(ctx, "order "+round, "Order "+w.sku+" for "+w.store, func(ctx context.Context, key string) (any, error) {
		return post(ctx, w.supplier, url.Values{"key": {key}, "sku": {w.sku}, "quantity": {strconv.Itoa(quantity)}})
	})
	if err != nil {
		return err
	}
	var orderID string
	if err := json.Unmarshal(effect.Result, &orderID); err != nil {
		return err
	}
	_, err = pgfence.Do(ctx, w.db, w.lease.Grant(), "", func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `UPDATE drafts SET status = 'ordered', order_id = $3 WHERE store = $1 AND sku = $2`, w.store, w.sku, orderID)
		return err
	})
	return err
}
