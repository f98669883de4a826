package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

var _ target.Recorder = (*Target)(nil)

const (
	// recordPage is how many transactions are collected, visited or pruned at a time.
	recordPage = 1000
	// numberingTimeout bounds the numbering of one backlog of transactions.
	numberingTimeout = 30 * time.Minute
	// pinSettings gives values the text that they have in the record.
	pinSettings = `SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL TimeZone = 'UTC'; SET LOCAL extra_float_digits = 1;
SET LOCAL bytea_output = 'hex'; SET LOCAL lc_monetary = 'C'; SET LOCAL quote_all_identifiers = off; SET LOCAL standard_conforming_strings = on;`
	// recordSettings leave the time limit to the caller. They also keep to the indexes, since
	// the record grows faster than its statistics and one transaction may be most of it.
	recordSettings = `SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '5min';
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL max_parallel_workers_per_gather = 0;` + pinSettings
)

// recorder has the record's own connections, so that its slow calls never keep one from a hold.
type recorder struct {
	pool *pgxpool.Pool
	// numbering is full while transactions are being numbered, which only closing the target interrupts.
	numbering chan struct{}
	open      context.Context
	stop      context.CancelFunc
}

func newRecorder(config *pgxpool.Config) (*recorder, error) {
	pool, err := pgxpool.NewWithConfig(context.Background(), config.Copy())
	if err != nil {
		return nil, err
	}
	r := &recorder{pool: pool, numbering: make(chan struct{}, 1)}
	r.open, r.stop = context.WithCancel(context.Background())
	return r, nil
}

func (r *recorder) close() {
	r.stop()
	r.pool.Close()
}

// inRecord runs fn in a transaction, on a connection that no hold needs. It does
// nothing if the fence is too old to have a record.
func (t *Target) inRecord(ctx context.Context, fn func(pgx.Tx) error) error {
	return transactOn(ctx, t.record.pool, func(tx pgx.Tx) error {
		if version, err := checkFormat(ctx, tx); err != nil || version < recordFormat {
			return err
		}
		if _, err := tx.Exec(ctx, recordSettings); err != nil {
			return err
		}
		return fn(tx)
	})
}

// summarySQL describes the changes of one transaction. It hashes each row by itself and the changes in
// blocks, so that nothing is too large for it: one failure would keep every later transaction from a number.
func summarySQL(xid, epoch, firstID, lastID string) string {
	return fmt.Sprintf(`SELECT min(first_id) AS first_id, coalesce(sum(changes), 0)::bigint AS changes, max(time) AS time, min(executor) AS executor,
		min(low_scope) AS low_scope, max(high_scope) AS high_scope, bool_or(unlisted) AS unlisted, bool_or(nested) AS nested, bool_or(orphan) AS orphan,
		coalesce(string_agg(hash, '' ORDER BY first_id), '') AS hashes
	FROM (
		SELECT min(id) AS first_id, count(*) AS changes, max(time) AS time, min(executor) AS executor, bool_or(shape ^@ '{') AS unlisted,
			bool_or(nested) AS nested, bool_or(orphan) AS orphan,
			left(min(least(old_scope || '/', new_scope || '/')), 1024) AS low_scope, left(max(greatest(old_scope || '/', new_scope || '/')), 1024) AS high_scope,
			sha256(string_agg(sha256(convert_to(format('%%s %%s %%s %%s %%s %%L %%L %%s %%s %%s %%s %%s %%L', id, epoch, time, nested, orphan, executor,
				coalesce((SELECT layout FROM picket.shapes s WHERE s.shape = r.shape AND length(r.shape) < 20), shape),
				octet_length(old_scope), old_scope, new_scope, sha256(convert_to(old_row, 'UTF8')), sha256(convert_to(new_row, 'UTF8')), omitted), 'UTF8')), '' ORDER BY id)) AS hash
		FROM picket.changes r WHERE r.xid = %s AND r.epoch = %s AND r.id BETWEEN %s AND %s GROUP BY id >> 16
	) blocks`, xid, epoch, firstID, lastID)
}

// number gives numbers above given to the transactions that have committed, and returns the last number.
// It goes on when ctx ends, for otherwise one huge transaction could make every attempt run out of time.
func (t *Target) number(ctx context.Context, given int64) (int64, error) {
	select {
	case t.record.numbering <- struct{}{}:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	var last int64
	done := make(chan error, 1)
	go func() {
		defer func() { <-t.record.numbering }()
		ctx, cancel := context.WithTimeout(t.record.open, numberingTimeout)
		defer cancel()
		done <- t.inRecord(ctx, func(tx pgx.Tx) error {
			// It waits for the disk, since a crash would otherwise change digests that the evidence has.
			if _, err := tx.Exec(ctx, `SET LOCAL synchronous_commit = on; LOCK TABLE picket.numbering IN EXCLUSIVE MODE`); err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, mustRender("record_number.sql", summarySQL("c.xid", "c.epoch", "known.id + 1", "c.last_id")), given); err != nil {
				return err
			}
			return tx.QueryRow(ctx, `SELECT last FROM picket.numbering`).Scan(&last)
		})
	}()
	select {
	case err := <-done:
		return last, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// transactionID is a transaction's number as people see it.
func transactionID(number int64) string { return strconv.FormatInt(number, 36) }

func parseNumber(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 36, 62)
	if err != nil {
		return 0, fence.Errorf(fence.Invalid, "the cursor is not one that this record gave; pass next exactly as it was returned")
	}
	return int64(n), nil
}

// Collect implements [target.Recorder].
func (t *Target) Collect(ctx context.Context, cursor string) (found []target.Transaction, next string, err error) {
	after, err := parseNumber(cursor)
	if err != nil {
		return nil, "", err
	}
	if _, err := t.number(ctx, after); err != nil {
		return nil, "", err
	}
	err = t.inRecord(ctx, func(tx pgx.Tx) error {
		// The stamp stays true only if it was, for otherwise the next numbering must start afresh.
		_, err := tx.Exec(ctx, `UPDATE picket.numbering SET collected = $1, stamp = CASE WHEN xmin = stamp THEN pg_current_xact_id()::xid ELSE '0' END
			WHERE collected < $1`, after)
		if err != nil {
			return err
		}
		found, _, err = readTransactions(ctx, tx, `SELECT number, epoch, executor, low_scope, high_scope, time, changes, digest
			FROM picket.transactions WHERE number > $1 ORDER BY number LIMIT $2`, after)
		return err
	})
	if len(found) > 0 {
		cursor = found[len(found)-1].ID
	}
	return found, cursor, err
}

// Recorded implements [target.Recorder].
func (t *Target) Recorded(ctx context.Context, visit func(target.Transaction) error) error {
	for after := int64(0); ; {
		var page []target.Transaction
		err := t.inRecord(ctx, func(tx pgx.Tx) (err error) {
			page, after, err = readTransactions(ctx, tx, `SELECT t.number, t.epoch, t.executor, t.low_scope, t.high_scope, t.time, s.changes, sha256(uuid_send(t.salt) || s.hashes)
				FROM picket.transactions t, LATERAL (`+summarySQL("t.xid", "t.epoch", "t.first_id", "t.last_id")+`) s
				WHERE t.number > $1 AND t.number <= (SELECT collected FROM picket.numbering) ORDER BY t.number LIMIT $2`, after)
			return err
		})
		if err != nil || len(page) == 0 {
			return err
		}
		for _, found := range page {
			if err := visit(found); err != nil {
				return err
			}
		}
	}
}

func readTransactions(ctx context.Context, tx pgx.Tx, query string, after int64) (found []target.Transaction, last int64, err error) {
	rows, _ := tx.Query(ctx, query, after, recordPage)
	found, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (one target.Transaction, err error) {
		var low, high string
		var digest []byte
		err = row.Scan(&last, &one.Epoch, &one.Executor, &low, &high, &one.Time, &one.Changes, &digest)
		one.ID, one.Digest, one.Time = transactionID(last), hex.EncodeToString(digest), one.Time.UTC()
		for one.Scope = validScope(strings.TrimSuffix(low, "/")); one.Scope != fence.Root && !strings.HasPrefix(high, string(one.Scope)+"/"); {
			one.Scope = parentScope(one.Scope)
		}
		return one, err
	})
	return found, last, err
}

// validScope returns the narrowest scope that covers a row's, which may be too long to be one itself.
func validScope(text string) fence.Scope {
	for scope := fence.Scope(text); scope != fence.Root; scope = parentScope(scope) {
		if parsed, err := fence.ParseScope(string(scope)); err == nil && parsed == scope {
			return scope
		}
	}
	return fence.Root
}

func parentScope(scope fence.Scope) fence.Scope {
	if i := strings.LastIndexByte(string(scope), '/'); i > 0 {
		return scope[:i]
	}
	return fence.Root
}

// PruneChanges implements [target.Recorder]. It stops at the first transaction that must stay,
// so that the record has no gaps.
func (t *Target) PruneChanges(ctx context.Context, before time.Time) (pruned int64, err error) {
	for more := true; more && err == nil; {
		var n int64
		err = t.inRecord(ctx, func(tx pgx.Tx) error {
			return tx.QueryRow(ctx, `WITH oldest AS (
				SELECT number, bool_and(time < $1) OVER w AS expired, sum(changes) OVER w - changes AS ahead
				FROM picket.transactions WHERE number <= (SELECT collected FROM picket.numbering) WINDOW w AS (ORDER BY number) ORDER BY number LIMIT $2
			), gone AS (
				DELETE FROM picket.transactions WHERE number = ANY (ARRAY(SELECT number FROM oldest WHERE expired AND ahead < 100000)) RETURNING *
			), rows AS (
				DELETE FROM picket.changes c USING gone t WHERE c.xid = ANY (ARRAY(SELECT xid FROM gone))
					AND c.xid = t.xid AND c.epoch = t.epoch AND c.id BETWEEN t.first_id AND t.last_id RETURNING c.id
			), marks AS (
				DELETE FROM picket.undone WHERE change = ANY (ARRAY(SELECT id FROM rows))
			) SELECT coalesce(sum(changes), 0)::bigint FROM gone`, before, recordPage).Scan(&n)
		})
		if more = n > 0; err == nil {
			pruned += n
		}
	}
	return pruned, err
}

// RecordSize implements [target.Recorder]. It counts the changes that have a transaction's number.
func (t *Target) RecordSize(ctx context.Context) (size wire.RecordSize, err error) {
	err = t.inRecord(ctx, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, `SELECT pg_total_relation_size('picket.changes') + pg_total_relation_size('picket.transactions')
			+ pg_total_relation_size('picket.undone')`).Scan(&size.Bytes)
		if err != nil {
			return err
		}
		err = tx.QueryRow(ctx, `SELECT (SELECT total FROM picket.transactions ORDER BY number DESC LIMIT 1) - total + changes, time
			FROM picket.transactions ORDER BY number LIMIT 1`).Scan(&size.Changes, &size.Oldest)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		size.Oldest = size.Oldest.UTC()
		return err
	})
	return size, err
}
