-- Ways around the whole fence, and what keeps it or the database from working. It continues audit_subjects.sql.
, reach AS MATERIALIZED ( -- the roles that each login can become, unless it is trusted on every table
    SELECT l.name, r.oid, r.rolname, r.rolsuper, r.rolcreaterole FROM logins l JOIN pg_roles r ON pg_has_role(l.oid, r.oid, 'MEMBER')
    WHERE NOT l.rolsuper AND NOT l.own AND (l.bound OR NOT l.administrator)
        AND (NOT EXISTS (SELECT FROM listed) OR EXISTS (SELECT FROM listed WHERE l.plain <> ALL (exempt)))
), workers AS MATERIALIZED ( -- the logins that have a grant, or may write a protected table and need one for it
    SELECT l.oid, l.name FROM logins l WHERE NOT l.rolsuper AND (l.bound OR l.plain IN (SELECT unnest(marked) FROM listed)
        OR NOT l.own AND NOT l.administrator AND l.plain NOT IN (SELECT unnest(exempt) FROM listed)
            AND EXISTS (SELECT FROM (SELECT DISTINCT grantee FROM writes) w WHERE w.grantee = 0 OR pg_has_role(l.oid, w.grantee, 'MEMBER')))
), unprotected AS MATERIALIZED (
    SELECT c.oid, c.oid::regclass::text AS name, c.relnamespace FROM pg_class c, fence
    WHERE c.relkind IN ('r', 'p', 'f') AND c.relpersistence <> 't' AND c.relnamespace NOT IN (fence.oid, 'pg_catalog'::regnamespace, 'information_schema'::regnamespace)
        AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = 'picket_fence')
        AND c.oid NOT IN (SELECT oid FROM tables) -- a missing trigger is reported as that
), writable AS (
    SELECT w.name AS login, u.relnamespace::regnamespace AS schema, array_agg(u.name ORDER BY u.name) AS names
    FROM workers w JOIN (SELECT DISTINCT l.oid AS login, r.oid FROM workers l JOIN pg_roles r ON pg_has_role(l.oid, r.oid, 'MEMBER')) r ON r.login = w.oid, unprotected u
    WHERE has_schema_privilege(r.oid, u.relnamespace, 'USAGE')
        AND (has_table_privilege(r.oid, u.oid, 'DELETE, TRUNCATE') OR has_any_column_privilege(r.oid, u.oid, 'INSERT, UPDATE'))
    GROUP BY 1, 2
)
SELECT DISTINCT '', 'gap', 'fence_writable', format('The login %s can change the fence''s own state in the schema picket.', r.name),
    format('Revoke its privileges on the objects in that schema, and its membership of %s and pg_write_all_data.', fence.nspowner::regrole)
FROM reach r, fence WHERE NOT r.rolsuper AND (r.oid = fence.nspowner
    OR EXISTS (SELECT FROM pg_class c WHERE c.relnamespace = fence.oid AND c.relkind IN ('r', 'v', 'S')
        AND (has_table_privilege(r.oid, c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER') OR has_any_column_privilege(r.oid, c.oid, 'INSERT, UPDATE'))))
UNION ALL
SELECT '', 'gap', 'fence_writable', 'Everyone may attach the fence''s triggers to a table, and so run code with Picket''s rights.',
    'REVOKE EXECUTE ON FUNCTION ' || string_agg(f.oid::regprocedure::text, ', ' ORDER BY f.proname) || ' FROM PUBLIC;'
FROM pg_proc f, fence WHERE f.pronamespace = fence.oid AND f.prosecdef AND f.prorettype = 'trigger'::regtype AND has_function_privilege('public', f.oid, 'EXECUTE')
HAVING count(*) > 0
UNION ALL
SELECT '', 'gap', 'escalation', format('The login %s can take over the server through the role %I.', name, rolname), format('REVOKE %I FROM %s;', rolname, name)
FROM reach WHERE rolsuper OR rolname IN ('pg_write_server_files', 'pg_execute_server_program')
UNION ALL
SELECT '', 'gap', 'escalation', format('The login %s has CREATEROLE, which before PostgreSQL 16 lets it join the role that owns the fence.', name),
    format('ALTER ROLE %I NOCREATEROLE;', rolname)
FROM reach WHERE rolcreaterole AND NOT rolsuper AND current_setting('server_version_num')::integer < 160000
UNION ALL
SELECT '', 'gap', 'unprotected',
    format('The login %s can write tables that have no protection, and no hold stops that: %s%s.', login, array_to_string(names[:50], ', '),
        CASE WHEN cardinality(names) > 50 THEN format(' and %s more', cardinality(names) - 50) END),
    format('Protect them, as with picket protect TARGET %L --scope PREFIX, or revoke its privileges on them.', schema || '.*')
FROM (SELECT login, schema, ARRAY(SELECT DISTINCT unnest(names) ORDER BY 1) AS names FROM writable) w
UNION ALL
SELECT '', 'note', 'superuser', format('These logins can remove the fence: %s.', string_agg(name, ', ' ORDER BY plain)), 'Let no worker use them.'
FROM logins WHERE rolsuper OR own OR administrator
UNION ALL
SELECT '', 'note', 'enter', format('The login %s may not call picket.enter, so it cannot present a grant that way.', w.name),
    format('GRANT USAGE ON SCHEMA picket TO %1$s; GRANT EXECUTE ON FUNCTION picket.enter TO %1$s;', w.name)
FROM workers w WHERE NOT has_schema_privilege(w.oid, 'picket', 'USAGE') OR NOT has_function_privilege(w.oid, 'picket.enter'::regproc, 'EXECUTE')
UNION ALL
SELECT '', 'note', 'enter', format('The login %s may not call picket.lock_grant, so its writes to a protected partition or child table fail.', l.name),
    format('GRANT EXECUTE ON FUNCTION picket.lock_grant TO %s;', l.name)
FROM logins l, fence JOIN pg_proc f ON f.pronamespace = fence.oid AND f.proname = 'lock_grant'
WHERE (l.oid IN (SELECT oid FROM workers) OR l.plain IN (SELECT unnest(exempt) FROM listed)) AND NOT has_function_privilege(l.oid, f.oid, 'EXECUTE')
UNION ALL
SELECT '', 'note', 'missing_login', format('The exempt login %I does not exist. If it was renamed, its writes now need a grant.', name),
    'Run picket protect without --scope, and with --exempt or --exempt-marked and its new name, if it has one.'
FROM (SELECT DISTINCT unnest(exempt || marked) FROM listed) e (name) WHERE name NOT IN (SELECT rolname::text FROM pg_roles)
UNION ALL
SELECT DISTINCT '', 'note', 'missing_login', format('An open grant is bound to the login %I, which does not exist, so it can write nothing.', login),
    'Create the worker''s token again, with --as and the login''s present name.'
FROM picket.grants WHERE NOT closed AND login COLLATE "default" NOT IN (SELECT rolname::text FROM pg_roles)
UNION ALL
SELECT c.oid::regclass::text, 'note', 'unlisted', 'The table has the fence''s triggers, but the ledger does not list it, so grants may not reach it.',
    'Run picket protect for it. In a copy of another installation''s database, run picket target add with --take-over-copy.'
FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
WHERE t.tgname = 'picket_fence' AND t.tgparentid = 0 AND c.oid::regclass::text NOT IN (SELECT resource FROM listed)
UNION ALL
SELECT '', 'note', 'publication', format('The publication %I includes the schema picket, so a subscriber that lacks the fence''s tables stops.', pubname),
    'Publish your own schemas instead: CREATE PUBLICATION name FOR TABLES IN SCHEMA public;'
FROM pg_publication WHERE puballtables
UNION ALL
SELECT DISTINCT '', 'note', 'fence_lockable', format('The login %s can lock the fence''s tables. That stalls fenced writes until a hold ends its session.', name),
    'Let no worker use it.'
FROM reach WHERE rolname = 'pg_maintain'
UNION ALL
SELECT '', 'note', 'terminate', 'Picket cannot end the transaction of a paused worker, so such a hold stays partial.', format('GRANT pg_signal_backend TO %I;', current_user)
WHERE NOT pg_has_role('pg_signal_backend', 'USAGE')
UNION ALL
SELECT '', 'note', 'prepared_transactions', 'A worker can prepare a transaction, which keeps a hold partial until someone commits it or rolls it back.',
    'Set max_prepared_transactions to 0 unless you use two-phase commit.'
WHERE current_setting('max_prepared_transactions') <> '0'
ORDER BY 2, 3, 4
