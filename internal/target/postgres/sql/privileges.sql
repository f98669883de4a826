-- Gives each new object the fence's owner, takes back whatever default privileges gave away,
-- and leaves to everyone only what a writer calls. An upgrade lists the objects that are not new.
DO $$
DECLARE
    older oid[] := coalesce(nullif(current_setting('picket.older_objects', true), ''), '{}');
    keeper regrole := (SELECT proowner FROM pg_proc WHERE oid = 'picket.granted'::regproc);
    o record;
    grantee text;
BEGIN
    -- A sequence that belongs to a table goes with it, so the tables come first.
    FOR o IN
        SELECT oid, relkind = 'S' AS late, 'TABLE ' || oid::regclass AS name, relowner AS owner, relacl AS acl FROM pg_class
        WHERE relnamespace = 'picket'::regnamespace AND relkind IN ('r', 'p', 'v', 'S') AND oid <> ALL (older) UNION ALL
        SELECT oid, false, 'ROUTINE ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
        WHERE pronamespace = 'picket'::regnamespace AND oid <> ALL (older) UNION ALL
        SELECT oid, false, 'SCHEMA picket', NULL, nspacl FROM pg_namespace WHERE nspname = 'picket' AND older = '{}' ORDER BY late
    LOOP
        FOR grantee IN SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END FROM aclexplode(o.acl) a WHERE a.grantee <> a.grantor LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s', o.name, grantee);
        END LOOP;
        IF o.owner <> keeper THEN
            EXECUTE format('ALTER %s OWNER TO %s', o.name, keeper);
        END IF;
    END LOOP;
    IF older = '{}' THEN
        GRANT USAGE ON SCHEMA picket TO PUBLIC;
    END IF;
    IF to_regclass('picket.rehearsals') IS NOT NULL THEN -- format 3 has its privileges mended with this file too
        GRANT EXECUTE ON FUNCTION picket.rehearse, picket.rehearsed, picket.rehearsed_rows, picket.keep_rehearsed TO PUBLIC; -- they demand a rehearsal's grant
    END IF;
END
$$;
GRANT EXECUTE ON FUNCTION picket.enter, picket.segment, picket.escape, picket.lock_grant TO PUBLIC;
GRANT EXECUTE ON FUNCTION picket.own_changes, picket.mark_undone TO PUBLIC; -- they demand the grant of an undo
