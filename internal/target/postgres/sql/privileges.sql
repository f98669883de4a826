-- Takes back whatever default privileges gave away, and leaves to everyone only
-- what a writer calls.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC' UNION
        SELECT a.grantee::regrole::text FROM (
            SELECT relacl, relowner FROM pg_class WHERE relnamespace = 'picket'::regnamespace UNION ALL
            SELECT proacl, proowner FROM pg_proc WHERE pronamespace = 'picket'::regnamespace UNION ALL
            SELECT nspacl, nspowner FROM pg_namespace WHERE nspname = 'picket'
        ) o (acl, owner), aclexplode(o.acl) a WHERE a.grantee NOT IN (0, o.owner)
    LOOP
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA picket FROM %1$s; REVOKE ALL ON ALL SEQUENCES IN SCHEMA picket FROM %1$s; '
            'REVOKE ALL ON ALL FUNCTIONS IN SCHEMA picket FROM %1$s; REVOKE ALL ON SCHEMA picket FROM %1$s', grantee);
    END LOOP;
END
$$;
GRANT USAGE ON SCHEMA picket TO PUBLIC;
GRANT EXECUTE ON FUNCTION picket.enter, picket.segment, picket.escape TO PUBLIC;
