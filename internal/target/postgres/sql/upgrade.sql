-- Takes Picket's fence from an older format to format 4. It locks no table against
-- writers, and applying it twice does no harm.
DO $$
BEGIN
    PERFORM pg_advisory_xact_lock(x'503fffffffffffff'::bigint);
    IF (SELECT version FROM picket.state) > 4 THEN
        RAISE 'picket: the fence has a later format than this script writes';
    END IF;
    PERFORM set_config('picket.older_objects', ARRAY(SELECT oid FROM pg_class WHERE relnamespace = 'picket'::regnamespace
        UNION ALL SELECT oid FROM pg_proc WHERE pronamespace = 'picket'::regnamespace)::text, true);
END
$$;

{{.}}
DROP FUNCTION IF EXISTS picket.install, picket.sweep, picket.report, picket.diagnose, picket.note(text, bigint, integer, boolean);

-- This comes last, because a hold needs the same row.
UPDATE picket.state SET version = 4;
