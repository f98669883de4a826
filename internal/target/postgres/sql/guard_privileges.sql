-- Lets each table's owner use its guards, which a new partition needs.
DO $$
DECLARE
    g record;
BEGIN
    FOR g IN SELECT DISTINCT f.oid::regprocedure AS guard, c.relowner::regrole AS owner
        FROM pg_proc f JOIN pg_trigger t ON t.tgfoid = f.oid AND t.tgparentid = 0 JOIN pg_class c ON c.oid = t.tgrelid
        WHERE f.pronamespace = 'picket'::regnamespace AND starts_with(f.proname, 'guard_') AND NOT has_function_privilege(c.relowner, f.oid, 'EXECUTE') LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s', g.guard, g.owner);
    END LOOP;
END
$$;
