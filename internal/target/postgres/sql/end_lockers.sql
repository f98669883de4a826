-- Ends the sessions that picket run marked with a grant which is not open, if they keep another session waiting and have
-- locked a protected table or its rows. They can write nothing there, but would stall the successor for as long as they are paused.
SELECT count(pg_terminate_backend(a.pid)) FROM pg_stat_activity a JOIN pg_roles r ON r.oid = a.usesysid
WHERE a.datname = current_database() AND NOT r.rolsuper AND a.application_name ~ '^picket:[0-9]{1,16}$'
    AND NOT EXISTS (SELECT FROM picket.grants g WHERE 'picket:' || g.epoch = a.application_name)
    AND a.pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted)
    AND a.pid IN (SELECT l.pid FROM pg_locks l JOIN pg_trigger t ON t.tgrelid = l.relation AND t.tgname = 'picket_fence' WHERE l.granted AND l.mode <> 'AccessShareLock')
