-- Every table that can have a protection of its own, with its keys. $1: one schema's name, or NULL for all.
-- A partition is protected through its root, and an extension's table is not the application's.
SELECT format('%I.%I', n.nspname, c.relname), n.nspname::text, c.relname::text,
    coalesce((SELECT jsonb_agg(a.attname ORDER BY k.n) FROM pg_constraint p, unnest(p.conkey) WITH ORDINALITY k (number, n)
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number WHERE p.conrelid = c.oid AND p.contype = 'p'), '[]'),
    coalesce((SELECT jsonb_agg(jsonb_build_object('parent', format('%I.%I', pn.nspname, p.relname), 'cascades', f.confdeltype = 'c',
            'columns', pair.own, 'referenced', pair.referenced) ORDER BY f.conkey, f.conname)
        FROM pg_constraint f JOIN pg_class p ON p.oid = f.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace, LATERAL (
            SELECT jsonb_agg(a.attname ORDER BY k.n) AS own, jsonb_agg(pa.attname ORDER BY k.n) AS referenced, bool_and(a.attnotnull) AS required
            FROM unnest(f.conkey, f.confkey) WITH ORDINALITY k (own, referenced, n)
            JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.own JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = k.referenced) pair
        WHERE f.conrelid = c.oid AND f.contype = 'f' AND f.convalidated AND f.conparentid = 0 AND f.confrelid <> c.oid AND pair.required), '[]')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND c.relpersistence <> 't'
    AND n.nspname NOT IN ('picket', 'pg_catalog', 'information_schema') AND ($1::text IS NULL OR n.nspname = $1::text)
    AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.objsubid = 0 AND d.deptype = 'e')
ORDER BY n.nspname, c.relname
LIMIT $2
