-- The fence's state, in any format. $1, $2: the rejections that were seen; $3: the tables to inspect, or NULL for all.
SELECT jsonb_build_object(
    'format', s.version,
    'owner', jsonb_build_object('ledger', s.ledger, 'name', s.name),
    'position', jsonb_build_object('epoch', s.epoch, 'hash', s.hash),
    'boot', picket.boot(),
    'closed_reason', s.closed_reason,
    'admitted', EXISTS (SELECT FROM picket.admitted),
    'closing', EXISTS (SELECT FROM picket.grants WHERE closed),
    'rewritten', (SELECT NOT xmin = stamp FROM picket.grants WHERE NOT closed ORDER BY epoch LIMIT 1),
    'waiting', EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype <> 'advisory'),
    'protections', (SELECT jsonb_object_agg(p.resource, jsonb_build_object('digest', p.digest, 'fault', picket.fault(p), 'child', t.child, 'outdated', t.outdated))
        FROM picket.protections p LEFT JOIN LATERAL (
            SELECT CASE WHEN c.relkind = 'r' AND c.relhassubclass THEN (SELECT min(i.inhrelid::regclass::text) FROM pg_inherits i WHERE i.inhparent = c.oid
                    AND NOT EXISTS (SELECT FROM pg_class k JOIN pg_namespace kn ON kn.oid = k.relnamespace
                        JOIN picket.protections q ON q.schema_name = kn.nspname AND q.table_name = k.relname WHERE k.oid = i.inhrelid)) END AS child,
                (SELECT strpos(f.prosrc, 'picket.granted(') > 0 FROM pg_trigger g JOIN pg_proc f ON f.oid = g.tgfoid WHERE g.tgrelid = c.oid AND g.tgname = 'picket_fence') AS outdated
            FROM pg_class c WHERE c.relname = p.table_name AND c.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = p.schema_name) OFFSET 0) t ON true
        WHERE $3::text[] IS NULL OR p.resource = ANY ($3::text[])),
    'ring', picket.rejections($1, $2))
FROM picket.state s
