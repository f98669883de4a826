-- Ways around the whole fence. $1: the logins that are exempt on every table.
WITH fence AS (
    SELECT oid, nspowner FROM pg_namespace WHERE nspname = 'picket'
), logins AS (
    SELECT oid, oid::regrole::text AS name FROM pg_roles
    WHERE rolcanlogin AND NOT rolsuper AND rolname <> session_user AND rolname <> ALL ($1::text[])
        AND has_database_privilege(oid, current_database(), 'CONNECT')
), reach AS ( -- the roles that each login can become
    SELECT l.name, r.oid, r.rolname, r.rolsuper, r.rolcreaterole FROM logins l JOIN pg_roles r ON pg_has_role(l.oid, r.oid, 'MEMBER')
)
SELECT DISTINCT 'gap', 'fence_writable', format('The login %s can change the fence''s own state in the schema picket.', r.name),
    format('Revoke its privileges on the objects in that schema, and its membership of %s and pg_write_all_data.', fence.nspowner::regrole)
FROM reach r, fence WHERE NOT r.rolsuper AND (r.oid = fence.nspowner
    OR EXISTS (SELECT FROM pg_class c WHERE c.relnamespace = fence.oid AND c.relkind IN ('r', 'v', 'S')
        AND (has_table_privilege(r.oid, c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER') OR has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE'))))
UNION ALL
SELECT 'gap', 'escalation', format('The login %s can take over the server through the role %I.', name, rolname), format('REVOKE %I FROM %s;', rolname, name)
FROM reach WHERE rolsuper OR rolname IN ('pg_write_server_files', 'pg_execute_server_program')
UNION ALL
SELECT 'gap', 'escalation', format('The login %s has CREATEROLE, which before PostgreSQL 16 lets it join the role that owns the fence.', name),
    format('ALTER ROLE %I NOCREATEROLE;', rolname)
FROM reach WHERE rolcreaterole AND NOT rolsuper AND current_setting('server_version_num')::integer < 160000
UNION ALL
SELECT 'note', 'superuser', format('These logins can remove the fence: %s.', string_agg(oid::regrole::text, ', ' ORDER BY rolname)), 'Let no worker use them.'
FROM pg_roles WHERE rolcanlogin AND (rolsuper OR rolname = session_user)
UNION ALL
SELECT 'note', 'terminate', 'Picket cannot end the transaction of a paused worker, so such a hold stays partial.', format('GRANT pg_signal_backend TO %I;', current_user)
WHERE NOT pg_has_role('pg_signal_backend', 'USAGE')
UNION ALL
SELECT 'note', 'prepared_transactions', 'A worker can prepare a transaction, which keeps a hold partial until someone commits it or rolls it back.',
    'Set max_prepared_transactions to 0 unless you use two-phase commit.'
WHERE current_setting('max_prepared_transactions') <> '0'
ORDER BY 1, 2, 3
