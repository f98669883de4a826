-- A row whose key changed has been in several slots. If no other row has been in any of them, they are
-- all given the name of the last. Its key is then a column like any other, and an UPDATE puts it back.
-- Any other change of key is undone as a delete and an insert.
WITH RECURSIVE links AS (
    SELECT a.slot AS source, b.slot AS destination FROM pg_temp.picket_changes b JOIN pg_temp.picket_changes a ON a.n = b.n - 1
    WHERE b.op IS NULL AND NOT b.outside
), slots AS (
    SELECT c.slot, min(c.n) FILTER (WHERE c.old IS NULL) AS entered, min(c.n) FILTER (WHERE c.new IS NULL) AS vacated, bool_or(s.fields IS NOT NULL) AS filled
    FROM pg_temp.picket_changes c JOIN pg_temp.picket_now s USING (slot)
    WHERE NOT c.outside AND c.slot IN (SELECT source FROM links UNION SELECT destination FROM links)
    GROUP BY c.slot HAVING count(*) FILTER (WHERE c.op <> 'update') = 0 AND count(*) FILTER (WHERE c.old IS NULL) < 2 AND count(*) FILTER (WHERE c.new IS NULL) < 2
), steps AS MATERIALIZED (
    SELECT l.*, s.entered IS NULL AS first FROM links l JOIN slots s ON s.slot = l.source WHERE NOT s.filled AND coalesce(s.entered < s.vacated, true)
), path (slot, alias, first) AS (
    SELECT slot, slot, false FROM slots WHERE vacated IS NULL
    UNION ALL
    SELECT s.source, p.alias, s.first FROM path p JOIN steps s ON s.destination = p.slot
)
INSERT INTO pg_temp.picket_aliases SELECT slot, alias FROM path WHERE alias IN (SELECT alias FROM path WHERE first);
ANALYZE pg_temp.picket_aliases;
DELETE FROM pg_temp.picket_now s USING pg_temp.picket_aliases a WHERE a.slot = s.slot AND a.slot <> a.alias;
