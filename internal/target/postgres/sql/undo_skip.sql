-- Leaves out each transaction that has a conflict, and then each earlier one that wrote a column
-- which a transaction that stays wrote after it. An insert or a delete writes every column.
CREATE TEMP TABLE IF NOT EXISTS picket_needs AS
SELECT DISTINCT later, earlier FROM (
    SELECT c.txn AS later, lag(c.txn) OVER (PARTITION BY c.slot, position ORDER BY c.n) AS earlier
    FROM pg_temp.picket_changes c JOIN pg_temp.picket_tables t USING (tbl), unnest(CASE WHEN c.old IS NULL OR c.new IS NULL
        THEN ARRAY(SELECT generate_subscripts(coalesce(c.old, c.new), 1)) ELSE pg_temp.picket_differ(c.old, c.new, t.ignored || t.derived) END) position
    WHERE NOT c.outside
) links WHERE earlier <> later;
CREATE INDEX IF NOT EXISTS picket_needs_later ON pg_temp.picket_needs (later);
ANALYZE pg_temp.picket_needs;

WITH RECURSIVE staying (txn, needed_by) AS (
    SELECT txn, NULL::bigint FROM pg_temp.picket_conflicts
    UNION
    SELECT n.earlier, s.txn FROM staying s, LATERAL (SELECT earlier FROM pg_temp.picket_needs WHERE later = s.txn OFFSET 0) n
)
INSERT INTO pg_temp.picket_skipped SELECT DISTINCT ON (txn) txn, needed_by FROM staying ORDER BY txn, needed_by NULLS FIRST
ON CONFLICT DO NOTHING;
ANALYZE pg_temp.picket_skipped;
