-- Notes the proposed rows that are no longer as the rehearsal found them. The workspace has the
-- changes backwards, so a move's new row is the one that was found. Its argument is their number.
INSERT INTO pg_temp.picket_conflicts (txn, slot, tbl, detail, fields, now, columns)
SELECT m.txn, m.slot, m.tbl, CASE
        WHEN m.torn THEN 'something that the record lacks changed this row in the middle of the rehearsal'
        WHEN m.new IS NULL THEN 'someone has since made a row with this key'
        WHEN s.fields IS NULL THEN 'someone has since deleted this row, or changed its key'
        WHEN differing && t.scoping THEN 'someone has since moved this row to another scope'
        ELSE 'someone has changed this row since the rehearsal' END,
    coalesce(m.new, m.old), s.fields,
    -- The values of a row in another scope may not be this reader's to see.
    CASE WHEN m.new IS NOT NULL AND s.fields IS NOT NULL AND NOT differing && t.scoping THEN differing END
FROM pg_temp.picket_moves(1, {{.}}, true) m JOIN pg_temp.picket_now s USING (slot) JOIN pg_temp.picket_tables t ON t.tbl = m.tbl,
    pg_temp.picket_differ(s.fields, m.new, t.ignored || t.derived) differing
WHERE m.torn OR (m.new IS NULL) <> (s.fields IS NULL) OR differing <> '{}'
ORDER BY m.n DESC ON CONFLICT DO NOTHING
