-- The foreign keys that a column is part of, those with the fewest columns first. $1: the table's OID; $2: the column.
-- An operator outside pg_catalog gets its own types, so that no other operator of that name can be chosen in its place.
SELECT p.oid::bigint, k.conname::text, k.conrelid::regclass::text, p.oid::regclass::text, n.nspname::text, p.relname::text,
    p.relkind = 'p', k.convalidated, row_security_active(p.oid), pair.child, pair.parent, pair.operators, pair.child_casts, pair.parent_casts,
    has_schema_privilege(f.nspowner, n.oid, 'USAGE') AND has_table_privilege(f.nspowner, p.oid, 'SELECT') AND has_table_privilege(f.nspowner, p.oid, 'UPDATE')
FROM pg_constraint k JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace n ON n.oid = p.relnamespace, pg_namespace f, LATERAL (
    SELECT array_agg(ca.attname::text ORDER BY u.n) AS child, array_agg(pa.attname::text ORDER BY u.n) AS parent,
        array_agg(format('OPERATOR(%s.%s)', o.oprnamespace::regnamespace, o.oprname) ORDER BY u.n) AS operators,
        array_agg(CASE WHEN o.oprnamespace = 'pg_catalog'::regnamespace THEN '' ELSE '::' || o.oprright::regtype END ORDER BY u.n) AS child_casts,
        array_agg(CASE WHEN o.oprnamespace = 'pg_catalog'::regnamespace THEN '' ELSE '::' || o.oprleft::regtype END ORDER BY u.n) AS parent_casts
    FROM unnest(k.conkey, k.confkey, k.conpfeqop) WITH ORDINALITY u (child, parent, equals, n) JOIN pg_operator o ON o.oid = u.equals
    JOIN pg_attribute ca ON ca.attrelid = k.conrelid AND ca.attnum = u.child JOIN pg_attribute pa ON pa.attrelid = k.confrelid AND pa.attnum = u.parent) pair
WHERE k.conrelid = $1::bigint::oid AND k.contype = 'f' AND f.nspname = 'picket' AND $2 = ANY (pair.child)
    -- A key to a partitioned table has a copy for each partition.
    AND NOT EXISTS (SELECT FROM pg_constraint whole WHERE whole.oid = k.conparentid AND whole.conrelid = k.conrelid)
ORDER BY cardinality(k.conkey), NOT k.convalidated, k.conname
