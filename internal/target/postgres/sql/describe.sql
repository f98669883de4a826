-- $1: the table's OID; $2: the exempt logins.
SELECT c.oid::bigint, format('%I.%I', n.nspname, c.relname), n.nspname::text, c.relname::text,
    c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND n.nspname NOT IN ('picket', 'pg_catalog', 'information_schema'),
    c.relowner::regrole::text, pg_has_role(c.relowner, 'USAGE'),
    (SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = 'picket'),
    ARRAY(SELECT e FROM unnest($2::text[]) e WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = e AND rolcanlogin)),
    EXISTS (SELECT FROM pg_trigger t WHERE t.tgname = 'picket_fence' AND t.tgrelid = c.oid AND t.tgparentid <> 0)
        OR EXISTS (SELECT FROM picket.partitions(c.oid) p JOIN pg_trigger t ON t.tgrelid = p AND t.tgname = 'picket_fence' AND t.tgparentid = 0),
    c.relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)),
    {{template "whole transitions"}},
    (SELECT version FROM picket.state)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = $1::bigint::oid
