-- What an undo must know of a recorded table, as JSON for the type recordedTable. $1: its resource.
WITH root AS (
    SELECT c.oid, c.relkind, r.*, picket.fault(p) AS fault
    FROM picket.recorded r JOIN picket.protections p USING (resource)
    JOIN pg_namespace n ON n.nspname = p.schema_name JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.table_name
    WHERE r.resource = $1
), family (oid) AS (
    SELECT oid FROM root UNION ALL SELECT picket.partitions(oid) FROM root
), keys AS (
    SELECT k.*, k.confrelid IN (SELECT oid FROM family) OR k.confrelid IN (SELECT pg_partition_ancestors(oid) FROM root) AS incoming,
        k.conrelid IN (SELECT oid FROM root) OR k.conrelid IN (SELECT pg_partition_ancestors(oid) FROM root) AS outgoing
    FROM pg_constraint k WHERE k.contype = 'f' AND k.conparentid = 0 AND coalesce((to_jsonb(k) ->> 'conenforced')::boolean, true)
), described AS (
    SELECT k.incoming, k.outgoing, jsonb_build_object('name', k.conname,
        'onDelete', k.confdeltype IN ('c', 'n', 'd'), 'onUpdate', k.confupdtype IN ('c', 'n', 'd'), 'deletes', k.confdeltype = 'c')
        || (SELECT jsonb_object_agg(side.name, jsonb_build_object('oid', c.oid::bigint, 'name', c.oid::regclass::text, 'partitioned', c.relkind = 'p',
                'resource', kept.resource, 'since', kept.since,
                'columns', ARRAY(SELECT a.attname FROM unnest(side.columns) WITH ORDINALITY u (number, place)
                    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = u.number ORDER BY u.place)))
            FROM (VALUES ('child', k.conrelid, k.conkey), ('parent', k.confrelid, k.confkey)) side (name, rel, columns)
            JOIN pg_class c ON c.oid = side.rel
            LEFT JOIN LATERAL (SELECT r.resource, r.since FROM picket.recorded r JOIN picket.protections p USING (resource)
                JOIN pg_namespace n ON n.nspname = p.schema_name JOIN pg_class t ON t.relnamespace = n.oid AND t.relname = p.table_name
                WHERE CASE WHEN t.oid = c.oid OR t.oid IN (SELECT pg_partition_ancestors(c.oid)) THEN picket.fault(p) IS NULL END LIMIT 1) kept ON true) AS json
    FROM keys k WHERE k.incoming OR k.outgoing
)
SELECT jsonb_build_object('oid', root.oid::bigint, 'partitioned', root.relkind = 'p', 'fault', root.fault, 'key', picket.row_key(root.oid),
    'scopedByParent', EXISTS (SELECT FROM picket.parents s WHERE s.resource = root.resource),
    'triggers', EXISTS (SELECT FROM pg_trigger t JOIN pg_proc f ON f.oid = t.tgfoid
        WHERE t.tgrelid IN (SELECT oid FROM family) AND NOT t.tgisinternal AND f.pronamespace <> 'picket'::regnamespace),
    'columns', (SELECT jsonb_agg(jsonb_build_object('name', a.attname, 'number', a.attnum, 'type', format_type(a.atttypid, a.atttypmod),
            'derived', a.attgenerated <> '', 'virtual', a.attgenerated = 'v', 'identity', a.attidentity = 'a',
            'ignored', a.attname = ANY (root.ignored), 'omitted', a.attname = ANY (root.omitted), 'scoping', a.attname = ANY (root.scoping),
            'backfill', CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END,
            'filled', (a.atthasdef OR a.attidentity <> '' OR a.attnotnull) AND NOT a.atthasmissing AND a.attgenerated = '') ORDER BY a.attnum)
        FROM pg_attribute a WHERE a.attrelid = root.oid AND a.attnum > 0 AND NOT a.attisdropped),
    'uniques', (SELECT jsonb_agg(jsonb_build_object('name', c.relname, 'where', coalesce(pg_get_expr(i.indpred, i.indrelid), 'true'),
            'terms', ARRAY(SELECT pg_get_indexdef(i.indexrelid, place, false) FROM generate_series(1, i.indnkeyatts) place),
            'columns', ARRAY(SELECT a.attname FROM pg_attribute a WHERE a.attrelid = root.oid AND (a.attnum = ANY (i.indkey::int2[]) OR EXISTS (
                SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = i.indexrelid AND d.refobjid = root.oid AND d.refobjsubid = a.attnum))))
            ORDER BY c.relname)
        FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid WHERE i.indrelid = root.oid AND i.indisunique AND NOT i.indisexclusion AND i.indisvalid),
    'checks', (SELECT jsonb_agg(jsonb_build_object('name', k.conname, 'where', pg_get_expr(k.conbin, k.conrelid),
            'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = root.oid AND attnum = ANY (k.conkey))) ORDER BY k.conname)
        FROM pg_constraint k WHERE k.conrelid = root.oid AND k.contype = 'c' AND k.convalidated),
    'children', (SELECT jsonb_agg(json) FROM described WHERE incoming),
    'parents', (SELECT jsonb_agg(json) FROM described WHERE outgoing))
FROM root
