SELECT current_setting('server_version_num')::integer, current_setting('server_encoding'), pg_is_in_recovery(),
    quote_ident(current_user), quote_ident(current_database()),
    has_database_privilege(current_database(), 'CREATE'), pg_has_role('pg_signal_backend', 'USAGE'),
    coalesce(n.nspowner::regrole::text, ''), coalesce(pg_has_role(n.nspowner, 'USAGE'), false),
    EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid) OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid),
    EXISTS (SELECT FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relnamespace = n.oid AND c.relname = 'state' AND a.attname = 'version'),
    EXISTS (SELECT FROM pg_roles WHERE oid = n.nspowner AND rolsuper)
FROM (SELECT) one LEFT JOIN pg_namespace n ON n.nspname = 'picket'
