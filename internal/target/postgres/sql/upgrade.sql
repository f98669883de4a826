-- Takes Picket's fence from format 1 to format 2. It locks no table against
-- writers, and applying it twice does no harm.
DO $$
BEGIN
    PERFORM pg_advisory_xact_lock(x'503fffffffffffff'::bigint);
    IF (SELECT version FROM picket.state) > 2 THEN
        RAISE 'picket: the fence has a later format than this script writes';
    END IF;
END
$$;

{{.}}
-- The new function gets the owner of the others, and nobody else may call it.
DO $$
DECLARE
    grantee text;
BEGIN
    EXECUTE format('ALTER FUNCTION picket.granted_scopes OWNER TO %s', (SELECT proowner::regrole FROM pg_proc WHERE oid = 'picket.granted'::regproc));
    FOR grantee IN SELECT 'PUBLIC' UNION SELECT a.grantee::regrole::text FROM pg_proc f, aclexplode(f.proacl) a
        WHERE f.oid = 'picket.granted_scopes'::regproc AND a.grantee NOT IN (0, f.proowner) LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION picket.granted_scopes FROM %s', grantee);
    END LOOP;
END
$$;
DROP FUNCTION IF EXISTS picket.install, picket.sweep;

-- This comes last, because a hold needs the same row.
UPDATE picket.state SET version = 2;
