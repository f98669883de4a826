-- $1: the table's OID; $2: the template's columns; $3: the exempt logins.
SELECT format('%I.%I', n.nspname, c.relname), n.nspname::text, c.relname::text,
    c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND n.nspname NOT IN ('picket', 'pg_catalog', 'information_schema'),
    c.relowner::regrole::text, pg_has_role(c.relowner, 'USAGE'),
    (SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = 'picket'),
    picket.column_kinds(c.oid, $2::text[]::name[]),
    ARRAY(SELECT e FROM unnest($3::text[]) e WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = e AND rolcanlogin)),
    EXISTS (SELECT FROM pg_trigger t WHERE t.tgname = 'picket_fence'
        AND (t.tgrelid = c.oid AND t.tgparentid <> 0 OR t.tgparentid = 0 AND t.tgrelid IN (SELECT picket.partitions(c.oid))))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1::bigint::oid
