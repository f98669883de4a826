-- Numbers the transactions that have committed since the last time, in the order of their last
-- changes. If one waited for a row of another, that puts it later. $1: a number already given.
-- Numbers follow the clock, so that a database that was restored does not give them again.
WITH state AS (
    SELECT greatest(max(last), $1::bigint, (extract(epoch FROM clock_timestamp()) * 1e6)::bigint) AS base,
        (array_agg(seen) FILTER (WHERE xmin = stamp))[1] AS seen
    FROM picket.numbering
), committed AS (
    SELECT xid, epoch, max(id) AS last_id FROM (
        SELECT xid, epoch, id FROM picket.changes
        WHERE xid >= (SELECT coalesce(pg_snapshot_xmax(seen), '0') FROM state)
            -- Rows from a dump may have any xid, and the first run after it takes them all.
            AND xid < (SELECT CASE WHEN seen IS NULL THEN '18446744073709551615' ELSE pg_snapshot_xmax(pg_current_snapshot()) END FROM state)
        UNION ALL
        SELECT xid, epoch, id FROM picket.changes WHERE xid = ANY (ARRAY(
            SELECT running FROM state, pg_snapshot_xip(seen) running WHERE pg_visible_in_snapshot(running, pg_current_snapshot())))
    ) c GROUP BY xid, epoch
), fresh AS (
    SELECT c.xid, c.epoch, c.last_id, s.*, gen_random_uuid() AS salt
    FROM committed c,
        LATERAL (SELECT coalesce(max(t.last_id), 0) FROM picket.transactions t WHERE t.xid = c.xid AND t.epoch + 0 = c.epoch) known (id),
        LATERAL ({{.}}) s
    WHERE c.last_id > known.id
), numbered AS (
    INSERT INTO picket.transactions (number, xid, epoch, first_id, last_id, changes, total, time, salt, digest, nested, orphan, executor, low_scope, high_scope)
    SELECT (SELECT base FROM state) + row_number() OVER w, xid, epoch, first_id, last_id, changes,
        coalesce((SELECT total FROM picket.transactions ORDER BY number DESC LIMIT 1), 0) + sum(changes) OVER w,
        time, salt, sha256(uuid_send(salt) || hashes), nested, orphan, executor, low_scope, high_scope
    FROM fresh WINDOW w AS (ORDER BY last_id)
    RETURNING number
), listed AS (
    INSERT INTO picket.shapes SELECT DISTINCT picket.shape_name(c.shape), c.shape
    FROM fresh f, LATERAL (SELECT DISTINCT shape FROM picket.changes WHERE xid = f.xid AND shape ^@ '{') c WHERE f.unlisted
    ON CONFLICT DO NOTHING
)
INSERT INTO picket.numbering (stamp, seen, last, collected)
SELECT pg_current_xact_id()::xid, pg_current_snapshot(), coalesce(max(number), 0), 0 FROM numbered
-- A transaction that is still running is noted too, so that later runs do not read its rows until it ends.
HAVING count(*) > 0 OR (SELECT seen IS NULL OR EXISTS (
    SELECT FROM pg_snapshot_xip(pg_current_snapshot()) running WHERE running >= pg_snapshot_xmax(seen)) FROM state)
ON CONFLICT (one) DO UPDATE SET stamp = excluded.stamp, seen = excluded.seen, last = greatest(numbering.last, excluded.last)
