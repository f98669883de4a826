-- Whether the protections are intact. This reads only the catalogs: a function
-- that opened the table would wait behind a migration or a paused worker.

-- How a column becomes text: "simple" needs no escaping, "text" depends on no
-- setting, "builtin" may, and "custom" has casts that are not to be trusted.
CREATE OR REPLACE FUNCTION picket.column_kinds(rel oid, columns name[]) RETURNS text[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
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

-- A digest of a table's triggers and their functions that a dump and restore keeps.
CREATE OR REPLACE FUNCTION picket.fingerprint(rel oid) RETURNS bytea LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT sha256(convert_to(string_agg(concat_ws('|', t.tgname, t.tgtype, t.tgattr, t.tgdeferrable, t.tgoldtable, t.tgnewtable,
            regexp_replace(replace(t.tgqual::text, ':funcid ' || 'picket.lock_grant'::regproc::oid || ' ', ':funcid lock_grant '),
                ' :(location|list_start|list_end) -?[0-9]+', '', 'g'),
            f.pronamespace::regnamespace = 'picket'::regnamespace, f.proname, f.prosecdef, f.provolatile, f.proconfig,
            -- Triggers with transition tables share one long function, which is read once.
            CASE WHEN t.tgname IN ('picket_fence_insert', 'picket_fence_delete') THEN '' ELSE f.prosrc END), '|' ORDER BY t.tgname), 'UTF8'))
        FROM pg_trigger t JOIN pg_proc f ON f.oid = t.tgfoid
        WHERE t.tgrelid = rel AND starts_with(t.tgname, 'picket_fence'));
END
$$;

-- A table's partitions at every level.
CREATE OR REPLACE FUNCTION picket.partitions(rel oid) RETURNS SETOF oid LANGUAGE plpgsql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY WITH RECURSIVE tree (child) AS (
        SELECT i.inhrelid FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhparent WHERE i.inhparent = rel AND c.relkind = 'p'
        UNION ALL
        SELECT i.inhrelid FROM pg_inherits i JOIN tree ON i.inhparent = tree.child
    ) SELECT child FROM tree;
END
$$;

-- The parent tables that a protection reads its scope from: the foreign key of each child, and the parent's columns.
CREATE TABLE IF NOT EXISTS picket.parents (
    resource    text COLLATE "C",
    step        integer,
    child       text   NOT NULL,
    foreign_key name[] NOT NULL,
    schema_name name   NOT NULL,
    table_name  name   NOT NULL,
    columns     name[] NOT NULL,
    kinds       text[] NOT NULL,
    PRIMARY KEY (resource, step)
);

-- What keeps a guard from reading a parent table, or NULL.
CREATE OR REPLACE FUNCTION picket.parent_fault(p picket.parents) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent text := format('%I.%I', p.schema_name, p.table_name);
    reader oid := (SELECT proowner FROM pg_proc WHERE oid = 'picket.granted'::regproc);
    c record;
BEGIN
    SELECT r.oid, r.relnamespace INTO c FROM pg_class r JOIN pg_namespace n ON n.oid = r.relnamespace WHERE n.nspname = p.schema_name AND r.relname = p.table_name;
    IF NOT FOUND THEN
        RETURN format('its parent table %s was dropped or renamed', parent);
    ELSIF picket.column_kinds(c.oid, p.columns) <> p.kinds THEN
        RETURN format('a column of its parent table %s was dropped, renamed or given another type', parent);
    ELSIF NOT EXISTS (SELECT FROM pg_depend d JOIN pg_constraint k ON k.oid = d.objid
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = c.oid AND d.classid = 'pg_constraint'::regclass AND k.confrelid = c.oid AND k.convalidated
            AND k.conrelid::regclass::text = p.child AND p.foreign_key <@ ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey))) THEN
        RETURN format('the foreign key from %s to %s is gone, or not validated', p.child, parent);
    ELSIF NOT has_schema_privilege(reader, c.relnamespace, 'USAGE') OR NOT has_any_column_privilege(reader, c.oid, 'UPDATE')
        OR EXISTS (SELECT FROM unnest(p.columns) wanted WHERE NOT has_column_privilege(reader, c.oid, wanted::text, 'SELECT')) THEN
        RETURN format('Picket''s login may not read and lock the rows of its parent table %s', parent);
    ELSIF row_security_active(c.oid) THEN
        RETURN format('row security hides rows of its parent table %s from Picket''s login, which needs BYPASSRLS', parent);
    END IF;
    RETURN NULL;
END
$$;

-- What is wrong with a protection, or NULL.
CREATE OR REPLACE FUNCTION picket.fault(p picket.protections) RETURNS text LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rel oid;
    partitioned boolean;
    triggers bigint;
    by_statement boolean;
    enabled text;
    unguarded oid;
BEGIN
    SELECT c.oid, c.relkind = 'p' INTO rel, partitioned FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = p.schema_name AND c.relname = p.table_name;
    SELECT count(*), bool_or(tgoldtable IS NOT NULL OR tgnewtable IS NOT NULL), string_agg(tgenabled::text, '' ORDER BY tgname) INTO triggers, by_statement, enabled
    FROM pg_trigger WHERE tgrelid = rel AND starts_with(tgname, 'picket_fence');
    IF rel IS NULL THEN
        RETURN 'the table was dropped or renamed';
    ELSIF triggers < (CASE WHEN by_statement THEN 7 ELSE 2 END) THEN
        RETURN 'a trigger of the fence is missing';
    -- Beside statement triggers, the row trigger serves only replicas, and the last one never fires.
    ELSIF enabled <> (CASE WHEN by_statement THEN 'RAAAAAD' ELSE repeat('A', triggers::integer) END) THEN
        RETURN 'a trigger of the fence is disabled, or not ENABLE ALWAYS';
    ELSIF picket.fingerprint(rel) <> p.fingerprint THEN
        RETURN 'a trigger of the fence or its function was altered';
    ELSIF picket.column_kinds(rel, p.columns) <> p.kinds THEN
        RETURN 'a column of the scope template was dropped, renamed or given another type';
    ELSIF NOT by_statement AND EXISTS (SELECT FROM picket.recorded r, unnest(r.omitted) wanted WHERE r.resource = p.resource
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = rel AND attname = wanted)) THEN
        RETURN 'a column that its record omits was dropped or renamed, so no grant can write it';
    ELSIF by_statement AND NOT {{template "whole transitions"}} THEN
        RETURN 'this older release of PostgreSQL needs row triggers';
    ELSIF partitioned THEN
        SELECT min(child) INTO unguarded FROM picket.partitions(rel) child
        WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = child AND tgname = 'picket_fence' AND tgenabled = 'A' AND tgparentid <> 0);
    END IF;
    IF unguarded IS NOT NULL THEN
        RETURN format('the trigger on its partition %s is disabled, or not ENABLE ALWAYS', unguarded::regclass);
    END IF;
    RETURN (SELECT min(picket.parent_fault(s)) FROM picket.parents s WHERE s.resource = p.resource);
END
$$;
