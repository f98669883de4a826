-- The sessions whose locks on the fence's tables, or on the catalogs, keep a session of Picket waiting.
-- It ends them if $1 is true and they lack the rights of the fence's owner, as a member of pg_maintain does.
WITH blocker AS MATERIALIZED (
    SELECT DISTINCT ON (b.pid) b.pid, l.relation::regclass::text AS name, coalesce(b_session.usename::text, '') AS login,
        NOT pg_has_role(b_session.usesysid, (SELECT nspowner FROM pg_namespace WHERE nspname = 'picket'), 'MEMBER') AS outsider
    FROM pg_stat_activity own JOIN pg_locks l ON l.pid = own.pid AND NOT l.granted AND l.locktype = 'relation'
    JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname IN ('picket', 'pg_catalog')
    CROSS JOIN unnest(pg_blocking_pids(own.pid)) b (pid) LEFT JOIN pg_stat_activity b_session ON b_session.pid = b.pid
    WHERE own.datname = current_database() AND own.usename = session_user AND own.application_name = current_setting('application_name')
        -- Other work of Picket's may be waiting for these, but no hold does.
        AND coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = c.oid), c.oid)::regclass::text !~ '^picket[.](receipts|recorded|changes|shapes|transactions|numbering|undone)$'
    ORDER BY b.pid
)
SELECT pid, name, login, CASE WHEN $1::boolean AND outsider THEN pg_terminate_backend(pid) ELSE false END FROM blocker ORDER BY pid
