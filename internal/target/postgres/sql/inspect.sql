-- Whether the protections are intact. This reads only the catalogs: a function
-- that opened the table would wait behind a migration or a paused worker.

-- How a column becomes text: "simple" needs no escaping, "text" depends on no
-- setting, "builtin" may, and "custom" has casts that are not to be trusted.
CREATE FUNCTION picket.column_kinds(rel oid, columns name[]) RETURNS text[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kinds text[] := '{}';
    wanted name;
    base oid;
    t record;
BEGIN
    FOREACH wanted IN ARRAY columns LOOP
        SELECT atttypid INTO base FROM pg_attribute
        WHERE attrelid = rel AND attname = wanted AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v';
        LOOP
            SELECT typname, typbasetype, typnamespace = 'pg_catalog'::regnamespace AS builtin INTO t FROM pg_type WHERE oid = base;
            EXIT WHEN NOT FOUND OR t.typbasetype = 0;
            base := t.typbasetype;
        END LOOP;
        kinds := kinds || CASE
            WHEN base IS NULL THEN 'missing'
            WHEN NOT t.builtin THEN 'custom'
            WHEN t.typname IN ('int2', 'int4', 'int8', 'numeric', 'uuid', 'bool') THEN 'simple'
            WHEN t.typname IN ('text', 'varchar', 'bpchar', 'name') THEN 'text'
            ELSE 'builtin' END;
    END LOOP;
    RETURN kinds;
END
$$;

-- A digest of a table's triggers and their function that a dump and restore keeps.
CREATE FUNCTION picket.fingerprint(rel oid) RETURNS bytea LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT sha256(convert_to(string_agg(concat_ws('|', t.tgname, t.tgtype, t.tgattr, t.tgdeferrable,
            regexp_replace(t.tgqual::text, ' :(location|list_start|list_end) -?[0-9]+', '', 'g'),
            f.pronamespace::regnamespace = 'picket'::regnamespace, f.proname, f.prosecdef, f.provolatile, f.proconfig, f.prosrc), '|' ORDER BY t.tgname), 'UTF8'))
        FROM pg_trigger t JOIN pg_proc f ON f.oid = t.tgfoid
        WHERE t.tgrelid = rel AND t.tgname IN ('picket_fence', 'picket_fence_truncate'));
END
$$;

-- A table's partitions at every level.
CREATE FUNCTION picket.partitions(rel oid) RETURNS SETOF oid LANGUAGE plpgsql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY WITH RECURSIVE tree (child) AS (
        SELECT i.inhrelid FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhparent WHERE i.inhparent = rel AND c.relkind = 'p'
        UNION ALL
        SELECT i.inhrelid FROM pg_inherits i JOIN tree ON i.inhparent = tree.child
    ) SELECT child FROM tree;
END
$$;

-- What is wrong with a protection, or NULL.
CREATE FUNCTION picket.fault(p picket.protections) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rel oid;
    partitioned boolean;
    triggers bigint;
    always boolean;
BEGIN
    SELECT c.oid, c.relkind = 'p' INTO rel, partitioned FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = p.schema_name AND c.relname = p.table_name;
    SELECT count(*), bool_and(tgenabled = 'A') INTO triggers, always FROM pg_trigger
    WHERE tgrelid = rel AND tgname IN ('picket_fence', 'picket_fence_truncate');
    IF rel IS NULL THEN
        RETURN 'the table was dropped or renamed';
    ELSIF triggers < 2 THEN
        RETURN 'a trigger of the fence is missing';
    ELSIF NOT always THEN
        RETURN 'a trigger of the fence is disabled, or not ENABLE ALWAYS';
    ELSIF picket.fingerprint(rel) <> p.fingerprint THEN
        RETURN 'a trigger of the fence or its function was altered';
    ELSIF picket.column_kinds(rel, p.columns) <> p.kinds THEN
        RETURN 'a column of the scope template was dropped, renamed or given another type';
    ELSIF NOT partitioned THEN
        RETURN NULL;
    END IF;
    RETURN (SELECT format('the trigger on its partition %s is disabled, or not ENABLE ALWAYS', child::regclass) FROM picket.partitions(rel) child
        WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = child AND tgname = 'picket_fence' AND tgenabled = 'A' AND tgparentid <> 0)
        ORDER BY child LIMIT 1);
END
$$;
