-- What may surprise whoever protects a table. $1, as JSON: the columns that each protection's scope
-- reads from its own table and from each parent table, and whether a parent is protected.
-- $2: the recorded tables to judge; $3, as JSON: whether each protected table keeps a record.
WITH reads AS (
    SELECT r.*, c.oid, c.relkind, c.oid::regclass::text AS name
    FROM jsonb_to_recordset($1::jsonb) r (resource text, "table" text, columns name[], parent boolean, protected boolean), parse_ident(r."table") part,
    LATERAL (SELECT c.oid, c.relkind FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid WHERE n.nspname = part[1]::name AND c.relname = part[2]::name OFFSET 0) c
), columns AS (
    SELECT r.resource, r.name, r.oid, r.relkind, r.parent, a.attname, a.attnum, a.attnotnull
    FROM reads r JOIN pg_attribute a ON a.attrelid = r.oid AND a.attname = ANY (r.columns)
), unique_keys AS ( -- an update of one of these columns waits for a lock FOR KEY SHARE
    SELECT i.indrelid, i.indisprimary, i.indexrelid, (i.indkey::smallint[])[0:i.indnkeyatts - 1] AS numbers FROM pg_index i
    WHERE i.indrelid IN (SELECT oid FROM reads WHERE parent) AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
)
SELECT resource, 'note', 'nullable', format('The column %I of %s can be NULL. Such a row has no scope, so no grant can write it.', attname, name),
    format('ALTER TABLE %s ALTER %I SET NOT NULL;', name, attname)
FROM columns WHERE NOT attnotnull
UNION
SELECT resource, 'note', 'parent_unprotected',
    format('Its scope comes from %s, which has no protection. Whoever can write there can move its rows to another scope, also under a hold.', name),
    format('Protect %s too.', name)
FROM reads WHERE parent AND NOT protected
UNION
SELECT resource, 'note', 'parent_index',
    format('Its scope comes from the column %I of %s, which is in no unique index. So a change to that column does not wait for a write to this table, '
        'which can then commit in a scope that its row has left.', attname, name),
    format('CREATE UNIQUE INDEX %sON %s (%s, %I);', CASE relkind WHEN 'r' THEN 'CONCURRENTLY ' END, name,
        (SELECT string_agg(quote_ident(a.attname), ', ' ORDER BY k.n)
            FROM unnest((SELECT numbers FROM unique_keys WHERE indrelid = c.oid ORDER BY NOT indisprimary, indexrelid LIMIT 1)) WITH ORDINALITY k (number, n)
            JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number), attname)
FROM columns c WHERE parent AND NOT EXISTS (SELECT FROM unique_keys WHERE indrelid = c.oid AND c.attnum = ANY (numbers))
UNION
SELECT k.confrelid::regclass::text, 'note', 'cascade_unrecorded',
    format('A change here can cascade to %s, which keeps no record. Such a change cannot be undone.', k.conrelid::regclass),
    format('Protect %s with --record too.', k.conrelid::regclass)
FROM pg_constraint k WHERE k.contype = 'f' AND k.conparentid = 0 AND (k.confdeltype IN ('c', 'n', 'd') OR k.confupdtype IN ('c', 'n', 'd'))
    AND k.confrelid::regclass::text = ANY ($2::text[]) AND ($3::jsonb -> k.conrelid::regclass::text) IS DISTINCT FROM 'true'
ORDER BY 1, 3, 4
