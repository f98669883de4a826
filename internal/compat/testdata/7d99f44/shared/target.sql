--
-- PostgreSQL database dump
--

\restrict erargYr40BxSelHcLLntWBP9otMEnJHdF6v61og8gM70WhWFmoybVTMaR7PmBiX

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: picket; Type: SCHEMA; Schema: -; Owner: fence
--

CREATE SCHEMA picket;


ALTER SCHEMA picket OWNER TO fence;

--
-- Name: allows(text, text[], bigint, integer, boolean); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.allows(prefix text, scopes text[], changed bigint, resource integer, enforce boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    prefixes text[] := picket.prefixes(prefix);
BEGIN
    IF (picket.within(scopes[1], prefixes) AND picket.within(scopes[cardinality(scopes)], prefixes)) IS NOT TRUE THEN
        PERFORM picket.refuse(scopes, resource, enforce);
        RETURN false;
    ELSIF enforce THEN
        PERFORM picket.spend(picket.epoch_of(current_setting('picket.current_grant')), changed, resource);
    END IF;
    RETURN true;
END
$$;


ALTER FUNCTION picket.allows(prefix text, scopes text[], changed bigint, resource integer, enforce boolean) OWNER TO fence;

--
-- Name: await(bigint, integer); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.await(ended bigint, wait_ms integer) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true), set_config('lock_timeout', wait_ms::text, true);
    PERFORM pg_advisory_xact_lock(picket.lock_key(ended));
    DELETE FROM picket.grants WHERE epoch = ended AND closed;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN -- the caller looks again
END
$$;


ALTER FUNCTION picket.await(ended bigint, wait_ms integer) OWNER TO fence;

--
-- Name: boot(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.boot() RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT left(encode(sha256(convert_to(concat_ws(' ', s.nonce, s.tableoid, picket.generation(), picket.database_id(),
        extract(epoch FROM pg_postmaster_start_time()), (SELECT xmin FROM picket.admission)), 'UTF8')), 'hex'), 32) FROM picket.state s);
END
$$;


ALTER FUNCTION picket.boot() OWNER TO fence;

--
-- Name: column_kinds(oid, name[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.column_kinds(rel oid, columns name[]) RETURNS text[]
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION picket.column_kinds(rel oid, columns name[]) OWNER TO fence;

--
-- Name: covers(text, text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.covers(outer_scope text, inner_scope text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((outer_scope = '/'::text) OR starts_with(((inner_scope || '/'::text) COLLATE "C"), (outer_scope || '/'::text)));


ALTER FUNCTION picket.covers(outer_scope text, inner_scope text) OWNER TO fence;

--
-- Name: covers_orphan(text, text[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.covers_orphan(scope text, prefixes text[]) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN (EXISTS (SELECT FROM unnest(covers_orphan.prefixes) prefix(prefix) WHERE (NOT (EXISTS (SELECT FROM UNNEST(string_to_array(rtrim((prefix.prefix COLLATE "C"), '/'::text), '/'::text), string_to_array((covers_orphan.scope COLLATE "C"), '/'::text)) segment(granted, own) WHERE ((segment.granted IS NOT NULL) AND (((segment.own = segment.granted) OR (segment.own = chr(1))) IS NOT TRUE)))))));


ALTER FUNCTION picket.covers_orphan(scope text, prefixes text[]) OWNER TO fence;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: admission; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.admission (
    one boolean DEFAULT true NOT NULL,
    stamp xid NOT NULL,
    started timestamp with time zone NOT NULL,
    database text NOT NULL COLLATE pg_catalog."C",
    generation bigint NOT NULL,
    CONSTRAINT admission_one_check CHECK (one)
);


ALTER TABLE picket.admission OWNER TO fence;

--
-- Name: database_id(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.database_id() RETURNS text
    LANGUAGE sql STABLE
    RETURN split_part(pg_relation_filepath('picket.admission'::regclass), '/'::text, '-2'::integer);


ALTER FUNCTION picket.database_id() OWNER TO fence;

--
-- Name: dated_text(record); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.dated_text(r record) RETURNS text
    LANGUAGE plpgsql STABLE STRICT
    SET "DateStyle" TO 'ISO, YMD'
    SET "TimeZone" TO 'UTC'
    AS $$
BEGIN
    RETURN textin(record_out(r));
END
$$;


ALTER FUNCTION picket.dated_text(r record) OWNER TO fence;

--
-- Name: enter(text, text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.enter(presented text, key text DEFAULT NULL::text) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    several text[];
    fresh text[];
BEGIN
    presented := set_config('picket.current_grant', coalesce(presented, ''), true);
    IF picket.granted(current_setting('transaction_read_only') = 'off') IS NULL THEN
        several := string_to_array(picket.granted_scopes(), chr(10));
        IF several IS NULL THEN
            PERFORM picket.refuse('{}', 0, true);
        END IF;
    END IF;
    IF key IS NULL OR octet_length(key) = 0 THEN
        RETURN true;
    ELSIF octet_length(key) > 256 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('picket: invalid: key is %s bytes long; the limit is 256', octet_length(key));
    ELSIF several IS NULL THEN
        INSERT INTO picket.receipts (scope, key, epoch, executor, time)
        SELECT g.scope, enter.key, g.epoch, g.executor, clock_timestamp() FROM picket.grants g WHERE g.epoch = picket.epoch_of(presented)
        ON CONFLICT DO NOTHING;
        RETURN FOUND;
    END IF;
    WITH kept AS (
        INSERT INTO picket.receipts (scope, key, epoch, executor, time)
        SELECT s, enter.key, g.epoch, g.executor, (SELECT clock_timestamp()) FROM picket.grants g, unnest(several) s WHERE g.epoch = picket.epoch_of(presented)
        ON CONFLICT DO NOTHING RETURNING scope
    ) SELECT ARRAY(SELECT scope FROM kept) INTO fresh;
    IF cardinality(fresh) = cardinality(several) THEN
        RETURN true;
    END IF;
    DELETE FROM picket.receipts r WHERE r.scope = ANY (fresh) AND r.key = enter.key COLLATE "C";
    RETURN false;
END
$$;


ALTER FUNCTION picket.enter(presented text, key text) OWNER TO fence;

--
-- Name: epoch_of(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.epoch_of(presented text) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (split_part(presented, '.'::text, 1) ~ '^[1-9][0-9]{0,15}$'::text) THEN (split_part(presented, '.'::text, 1))::bigint ELSE (0)::bigint END;


ALTER FUNCTION picket.epoch_of(presented text) OWNER TO fence;

--
-- Name: escape(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.escape(value text) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    escaped text COLLATE "C" := value;
BEGIN
    IF escaped = '' THEN
        RETURN '%';
    ELSIF escaped IN ('.', '..') THEN
        RETURN replace(escaped, '.', '%2E');
    END IF;
    escaped := replace(replace(replace(escaped, '%', '%25'), '/', '%2F'), chr(127), '%7F');
    IF escaped ~ E'[\x01-\x1f]' THEN
        FOR c IN 1..31 LOOP
            escaped := replace(escaped, chr(c), '%' || lpad(upper(to_hex(c)), 2, '0'));
        END LOOP;
    END IF;
    RETURN escaped;
END
$$;


ALTER FUNCTION picket.escape(value text) OWNER TO fence;

--
-- Name: explain(text, text[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.explain(presented text, scopes text[], OUT code text, OUT detail text, OUT outside text) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    stop constant text := ' Stop this work and do not retry.';
    claimed bigint := picket.epoch_of(presented);
    work text := coalesce(left(picket.known_part(scopes[1]), 512), 'this scope');
    g picket.grants;
    stray text[];
BEGIN
    SELECT * INTO g FROM picket.grants WHERE epoch = claimed AND NOT closed AND xmin = stamp;
    g.scope := replace(g.scope, chr(10), ', ');
    stray := ARRAY(SELECT s FROM unnest(scopes) s WHERE picket.within(s, picket.prefixes(g.prefix)) IS NOT TRUE);

    code := 'receiver_sealed';
    detail := 'The database is sealed: it cannot show that it is current, and accepts no fenced write until it is admitted.';
    IF NOT EXISTS (SELECT FROM picket.admitted) THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM picket.holds h WHERE h.scope = '/' OR EXISTS (SELECT FROM unnest(scopes) s WHERE picket.covers(h.scope, s)))
        OR (scopes = '{}' AND EXISTS (SELECT FROM picket.held_grants WHERE epoch = claimed)) THEN
        code := 'receiver_held';
        detail := format('An operator''s hold covers this work on %s.', work) || stop;
    ELSIF coalesce(presented, '') = '' THEN
        code := 'grant_required';
        detail := format('Writing to %s needs a grant. Call picket.enter in the same transaction, or use: picket run SCOPE -- COMMAND', work);
    ELSIF claimed = 0 THEN
        code := 'stale_or_unknown_epoch';
        detail := 'The grant is not of the form <epoch>.<secret>. Pass it exactly as acquire returned it.';
    ELSIF g.epoch IS NULL THEN
        code := 'stale_or_unknown_epoch';
        detail := format('No grant with epoch %s is open.', claimed) || stop;
    ELSIF g.secret_hash <> picket.secret_hash(presented) THEN
        code := 'inactive_grant';
        detail := format('This is not the grant that was issued for epoch %s; knowing an epoch gives no authority.', claimed) || stop;
    ELSIF g.login <> session_user::text THEN
        code := 'executor_mismatch';
        detail := format('The grant with epoch %s was not issued to the login %I.', claimed, session_user) || stop;
    ELSIF stray <> '{}' THEN
        code := 'out_of_scope';
        outside := picket.known_part(stray[1]);
        detail := format('The grant covers %s, not %s. Acquire a scope that covers the write.', g.scope,
            coalesce(left(outside, 512), 'a row that has NULL in a scope column or no parent row'));
    ELSIF clock_timestamp() >= g.not_after THEN
        code := 'grant_expired';
        detail := format('The lifetime of the grant on %s ended at %s.', g.scope,
            to_char(g.not_after AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')) || stop;
    END IF; -- otherwise the seal that the check met has just been lifted
END
$$;


ALTER FUNCTION picket.explain(presented text, scopes text[], OUT code text, OUT detail text, OUT outside text) OWNER TO fence;

--
-- Name: protections; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.protections (
    resource text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL,
    schema_name name NOT NULL,
    table_name name NOT NULL,
    columns name[] NOT NULL,
    kinds text[] NOT NULL,
    fingerprint bytea NOT NULL
);


ALTER TABLE picket.protections OWNER TO fence;

--
-- Name: fault(picket.protections); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.fault(p picket.protections) RETURNS text
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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
    ELSIF by_statement AND NOT (current_setting('server_version_num')::integer % 10000 >=
        CASE current_setting('server_version_num')::integer / 10000 WHEN 15 THEN 16 WHEN 16 THEN 12 WHEN 17 THEN 8 WHEN 18 THEN 2 ELSE 0 END) THEN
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


ALTER FUNCTION picket.fault(p picket.protections) OWNER TO fence;

--
-- Name: fingerprint(oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.fingerprint(rel oid) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION picket.fingerprint(rel oid) OWNER TO fence;

--
-- Name: generation; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.generation
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.generation OWNER TO fence;

--
-- Name: generation(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.generation() RETURNS bigint
    LANGUAGE sql
    RETURN COALESCE(pg_sequence_last_value('picket.generation'::regclass), setval('picket.generation'::regclass, (1 + ((('x'::text || "left"((gen_random_uuid())::text, 8)))::bit(32))::bigint)));


ALTER FUNCTION picket.generation() OWNER TO fence;

--
-- Name: granted(boolean); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.granted(locking boolean) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    covered text;
BEGIN
    IF locking THEN
    IF pg_advisory_xact_lock_shared(picket.lock_key(claimed)) IS NOT NULL AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM FROM picket.grants WHERE epoch = claimed FOR KEY SHARE;
    END IF;
    END IF;
    SELECT g.prefix INTO covered FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation') AND g.generation > 0;
    RETURN covered;
END
$$;


ALTER FUNCTION picket.granted(locking boolean) OWNER TO fence;

--
-- Name: granted_scopes(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.granted_scopes() RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
BEGIN
    RETURN (SELECT g.scope FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation'));
END
$$;


ALTER FUNCTION picket.granted_scopes() OWNER TO fence;

--
-- Name: guard_a70f2a21ce571922161e4247(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.guard_a70f2a21ce571922161e4247() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET row_security TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    prefix text COLLATE "C";
    executor text;
    plain boolean; -- the grant has one scope and no budget
    old_scope text COLLATE "C";
    new_scope text COLLATE "C";
BEGIN
    IF ((SESSION_USER <> ALL (ARRAY['webapp'::name]) OR current_setting('picket.unfenced'::text, true) IS DISTINCT FROM 'on'::text) OR current_setting('picket.current_grant'::text, true) <> ''::text) IS NOT TRUE THEN
        RETURN NULL;
    END IF;
    IF pg_advisory_xact_lock_shared(picket.lock_key(claimed)) IS NOT NULL AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM FROM picket.grants WHERE epoch = claimed FOR KEY SHARE;
    END IF;
    SELECT g.prefix, g.executor, g.generation > 0 INTO prefix, executor, plain FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation');
    old_scope := ('drafts/' || CASE num_nulls(OLD."draft") WHEN 0 THEN (coalesce((SELECT ARRAY[parent_1."id"::text] FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) OLD."draft" FOR KEY SHARE), ARRAY[chr(1)]))[1] END) COLLATE "C";
    new_scope := ('drafts/' || (SELECT parent_1."id"::text FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) NEW."draft" FOR KEY SHARE)) COLLATE "C";
    IF (plain AND (TG_OP = 'INSERT' OR starts_with(old_scope || '/', prefix)) AND (TG_OP = 'DELETE' OR starts_with(new_scope || '/', prefix))) IS NOT TRUE THEN
        IF NOT picket.allows(prefix, CASE TG_OP WHEN 'UPDATE' THEN ARRAY[old_scope, new_scope] WHEN 'INSERT' THEN ARRAY[new_scope]
            WHEN 'DELETE' THEN ARRAY[old_scope] ELSE ARRAY['drafts'] END, CASE WHEN TG_OP <> 'TRUNCATE' THEN 1 END, 17771125, true) THEN
            RETURN NULL;
        END IF;
    END IF;
    RETURN NULL;
END
$$;


ALTER FUNCTION picket.guard_a70f2a21ce571922161e4247() OWNER TO fence;

--
-- Name: FUNCTION guard_a70f2a21ce571922161e4247(); Type: COMMENT; Schema: picket; Owner: fence
--

COMMENT ON FUNCTION picket.guard_a70f2a21ce571922161e4247() IS '{"tables": [{"path": "", "table": "public.notes", "columns": ["draft"], "numbers": {"draft": 1}}, {"path": "draft", "table": "public.drafts", "columns": ["id"], "numbers": {"n": 2, "id": 1}}], "protection": {"mode": "enforce", "scope": "drafts/{draft->id}", "resource": "public.notes", "exempt_marked": ["webapp"]}}';


--
-- Name: guard_a70f2a21ce571922161e4247_begin(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.guard_a70f2a21ce571922161e4247_begin() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN CASE WHEN CASE WHEN pg_catalog.current_setting('picket.current_grant', true) OPERATOR(pg_catalog.~) '^[1-9][0-9]{0,15}[.]'
        THEN pg_catalog.pg_advisory_xact_lock_shared(x'5040000000000000'::bigint OPERATOR(pg_catalog.|)
            pg_catalog.split_part(pg_catalog.current_setting('picket.current_grant', true), '.', 1)::bigint) IS NOT NULL ELSE true END THEN NULL END;
END
$$;


ALTER FUNCTION picket.guard_a70f2a21ce571922161e4247_begin() OWNER TO fence;

--
-- Name: guard_a70f2a21ce571922161e4247_bulk(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.guard_a70f2a21ce571922161e4247_bulk() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET row_security TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    presented text COLLATE "C";
    claimed bigint;
    plain boolean; -- the grant has one scope and no budget
    prefixes text[];
    outside text[];
BEGIN
    IF ((SESSION_USER <> ALL (ARRAY['webapp'::name]) OR current_setting('picket.unfenced'::text, true) IS DISTINCT FROM 'on'::text) OR current_setting('picket.current_grant'::text, true) <> ''::text) IS NOT TRUE THEN
        RETURN NULL;
    END IF;
    presented := current_setting('picket.current_grant', true);
    claimed := picket.epoch_of(presented);
    IF pg_advisory_xact_lock_shared(picket.lock_key(claimed)) IS NOT NULL AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM FROM picket.grants WHERE epoch = claimed FOR KEY SHARE;
    END IF;
    IF TG_OP = 'UPDATE' THEN
        SELECT g.generation > 0 INTO plain FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation')
        AND EXISTS (SELECT FROM old_rows r WHERE starts_with(('drafts/' || CASE num_nulls(r."draft") WHEN 0 THEN (coalesce((SELECT ARRAY[parent_1."id"::text] FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) r."draft" FOR KEY SHARE), ARRAY[chr(1)]))[1] END || '/') COLLATE "C", g.prefix) IS NOT TRUE) IS FALSE
        AND EXISTS (SELECT FROM new_rows r WHERE starts_with(('drafts/' || (SELECT parent_1."id"::text FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) r."draft" FOR KEY SHARE) || '/') COLLATE "C", g.prefix) IS NOT TRUE) IS FALSE;
    ELSIF TG_OP = 'INSERT' THEN
        SELECT g.generation > 0 INTO plain FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation')
        AND EXISTS (SELECT FROM new_rows r WHERE starts_with(('drafts/' || (SELECT parent_1."id"::text FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) r."draft" FOR KEY SHARE) || '/') COLLATE "C", g.prefix) IS NOT TRUE) IS FALSE;
    ELSE
        SELECT g.generation > 0 INTO plain FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation')
        AND EXISTS (SELECT FROM old_rows r WHERE starts_with(('drafts/' || CASE num_nulls(r."draft") WHEN 0 THEN (coalesce((SELECT ARRAY[parent_1."id"::text] FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) r."draft" FOR KEY SHARE), ARRAY[chr(1)]))[1] END || '/') COLLATE "C", g.prefix) IS NOT TRUE) IS FALSE;
    END IF;
    IF plain THEN
        RETURN NULL;
    ELSIF plain IS NULL THEN -- it has several scopes, or it is to be rejected if it changed a row
        prefixes := picket.prefixes(ltrim(picket.granted_scopes() || '/', '/'));
        IF TG_OP <> 'INSERT' THEN
            SELECT ARRAY[s.scope] INTO outside FROM (SELECT ('drafts/' || CASE num_nulls(r."draft") WHEN 0 THEN (coalesce((SELECT ARRAY[parent_1."id"::text] FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) r."draft" FOR KEY SHARE), ARRAY[chr(1)]))[1] END) COLLATE "C" AS scope FROM old_rows r OFFSET 0) s
            WHERE picket.within(s.scope, prefixes) IS NOT TRUE LIMIT 1;
        END IF;
        IF TG_OP <> 'DELETE' AND outside IS NULL THEN
            SELECT ARRAY[s.scope] INTO outside FROM (SELECT ('drafts/' || (SELECT parent_1."id"::text FROM ONLY public.drafts parent_1 WHERE parent_1."id" OPERATOR(pg_catalog.=) r."draft" FOR KEY SHARE)) COLLATE "C" AS scope FROM new_rows r OFFSET 0) s
            WHERE picket.within(s.scope, prefixes) IS NOT TRUE LIMIT 1;
        END IF;
        IF outside IS NOT NULL THEN
            PERFORM picket.refuse(outside, 17771125, true);
        END IF;
    END IF;
    IF TG_OP = 'DELETE' THEN
        PERFORM picket.spend(claimed, count(*), 17771125) FROM old_rows;
    ELSE
        PERFORM picket.spend(claimed, count(*), 17771125) FROM new_rows;
    END IF;
    RETURN NULL;
END
$$;


ALTER FUNCTION picket.guard_a70f2a21ce571922161e4247_bulk() OWNER TO fence;

--
-- Name: guard_e7703040d87bdcd8bd66eae3(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    prefix text COLLATE "C";
    executor text;
    plain boolean; -- the grant has one scope and no budget
    old_scope text COLLATE "C";
    new_scope text COLLATE "C";
BEGIN
    IF pg_advisory_xact_lock_shared(picket.lock_key(claimed)) IS NOT NULL AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM FROM picket.grants WHERE epoch = claimed FOR KEY SHARE;
    END IF;
    SELECT g.prefix, g.executor, g.generation > 0 INTO prefix, executor, plain FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation');
    old_scope := (CASE WHEN OLD."id" IS NOT NULL THEN concat('drafts/', OLD."id") END) COLLATE "C";
    new_scope := (CASE WHEN NEW."id" IS NOT NULL THEN concat('drafts/', NEW."id") END) COLLATE "C";
    IF (plain AND (TG_OP = 'INSERT' OR starts_with(old_scope || '/', prefix)) AND (TG_OP = 'DELETE' OR starts_with(new_scope || '/', prefix))) IS NOT TRUE THEN
        IF TG_OP = 'TRUNCATE' THEN
            RAISE feature_not_supported USING MESSAGE = format('picket: %s keeps a record of its changes, and TRUNCATE leaves none; use DELETE', TG_RELID::regclass);
        END IF;
        IF NOT picket.allows(prefix, CASE TG_OP WHEN 'UPDATE' THEN ARRAY[old_scope, new_scope] WHEN 'INSERT' THEN ARRAY[new_scope]
            WHEN 'DELETE' THEN ARRAY[old_scope] ELSE ARRAY['drafts'] END, CASE WHEN TG_OP <> 'TRUNCATE' THEN 1 END, 24129716, true) THEN
            RETURN NULL;
        END IF;
    END IF;
    INSERT INTO picket.changes VALUES (pg_current_xact_id(), nextval('picket.change_id'), claimed, clock_timestamp(),
        pg_trigger_depth() > 1, false, executor,
        CASE WHEN TG_RELID = picket.planned_table('picket.guard_e7703040d87bdcd8bd66eae3')
            THEN picket.planned_shape('public.drafts', '{}'::name[], picket.planned_table('picket.guard_e7703040d87bdcd8bd66eae3'))
            ELSE picket.shape('public.drafts', '{}'::name[], picket.planned_table('picket.guard_e7703040d87bdcd8bd66eae3'), TG_RELID) END,
        old_scope, new_scope,
        CASE picket.planned_settings(picket.planned_table('picket.guard_e7703040d87bdcd8bd66eae3')) WHEN 'none' THEN textin(record_out(OLD))
            WHEN 'dates' THEN picket.dated_text(OLD) ELSE picket.pinned_text(OLD) END,
        CASE picket.planned_settings(picket.planned_table('picket.guard_e7703040d87bdcd8bd66eae3')) WHEN 'none' THEN textin(record_out(NEW))
            WHEN 'dates' THEN picket.dated_text(NEW) ELSE picket.pinned_text(NEW) END);
    RETURN NULL;
END
$$;


ALTER FUNCTION picket.guard_e7703040d87bdcd8bd66eae3() OWNER TO fence;

--
-- Name: FUNCTION guard_e7703040d87bdcd8bd66eae3(); Type: COMMENT; Schema: picket; Owner: fence
--

COMMENT ON FUNCTION picket.guard_e7703040d87bdcd8bd66eae3() IS '{"tables": [{"path": "", "table": "public.drafts", "columns": ["id"], "numbers": {"n": 2, "id": 1}}], "protection": {"mode": "enforce", "scope": "drafts/{id}", "exempt": ["webapp"], "record": true, "resource": "public.drafts"}}';


--
-- Name: guard_e7703040d87bdcd8bd66eae3_begin(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3_begin() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN CASE WHEN CASE WHEN pg_catalog.current_setting('picket.current_grant', true) OPERATOR(pg_catalog.~) '^[1-9][0-9]{0,15}[.]'
        THEN pg_catalog.pg_advisory_xact_lock_shared(x'5040000000000000'::bigint OPERATOR(pg_catalog.|)
            pg_catalog.split_part(pg_catalog.current_setting('picket.current_grant', true), '.', 1)::bigint) IS NOT NULL ELSE true END THEN NULL END;
END
$$;


ALTER FUNCTION picket.guard_e7703040d87bdcd8bd66eae3_begin() OWNER TO fence;

--
-- Name: guarded_table(regproc); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.guarded_table(guard regproc) RETURNS oid
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    rel oid := (SELECT t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid
        WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = guard AND d.classid = 'pg_trigger'::regclass AND t.tgparentid = 0 ORDER BY t.oid LIMIT 1);
    mine xid8 := pg_current_xact_id();
BEGIN
    IF current_setting('transaction_isolation') = 'read committed' AND rel IS NOT NULL THEN
        RETURN rel;
    ELSIF rel IS NULL OR EXISTS (
        SELECT FROM (SELECT xmax FROM pg_class WHERE oid = rel UNION ALL SELECT xmax FROM pg_attribute WHERE attrelid = rel) entry (replaced),
            LATERAL (SELECT (mine::text::bigint + age(mine::xid) - age(replaced))::text::xid8) theirs (id)
        WHERE CASE WHEN replaced <> '0'::xid THEN NOT pg_visible_in_snapshot(id, pg_current_snapshot()) AND pg_xact_status(id) = 'committed' END
    ) THEN
        RAISE serialization_failure USING MESSAGE = 'picket: the table was altered after this transaction began; retry the transaction';
    END IF;
    RETURN rel;
END
$$;


ALTER FUNCTION picket.guarded_table(guard regproc) OWNER TO fence;

--
-- Name: hand_over(bigint, text, text, bigint, text, jsonb, bigint[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.hand_over(from_epoch bigint, from_hash text, boot text, to_epoch bigint, to_hash text, opened jsonb, ended bigint[]) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    SET lock_timeout TO '200ms'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$
BEGIN
    IF current_setting('transaction_isolation') <> 'read committed' OR current_setting('transaction_read_only') = 'on' THEN
        RETURN NULL;
    END IF;
    UPDATE picket.state s SET epoch = to_epoch, hash = to_hash
    WHERE s.version = 3 AND s.epoch = from_epoch AND s.hash = from_hash AND s.closed_reason IS NULL
        AND picket.boot() = boot AND EXISTS (SELECT FROM picket.admitted);
    IF NOT FOUND OR set_config('synchronous_commit', 'on', true) IS NULL THEN
        RETURN NULL;
    END IF;
    IF opened IS NOT NULL THEN
        INSERT INTO picket.grants (epoch, stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login)
SELECT e.epoch, pg_current_xact_id()::xid, a.started, a.database, CASE WHEN e.also IS NULL AND e.budget IS NULL THEN a.generation ELSE -a.generation END, false,
    decode(e.secret_hash, 'hex'), coalesce(e.not_after, 'infinity'), array_to_string(e.scope || e.also, chr(10)), e.executor, e.login
FROM picket.admission a, jsonb_to_recordset(opened) e(epoch bigint, secret_hash text, not_after timestamptz, scope text, also text[], executor text, login text, budget jsonb)
ON CONFLICT (epoch) DO UPDATE SET (stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login) = (excluded.stamp,
    excluded.started, excluded.database, excluded.generation, false, excluded.secret_hash, excluded.not_after, excluded.scope, excluded.executor, excluded.login);
    END IF;
    IF opened @? '$[*].budget' THEN
        INSERT INTO picket.budgets SELECT e.epoch, array_agg(p.epoch ORDER BY p.epoch DESC), array_agg(p.rows ORDER BY p.epoch DESC)
FROM jsonb_to_recordset(opened) e(epoch bigint, budget jsonb), jsonb_to_recordset(e.budget) p(epoch bigint, rows bigint)
WHERE p.epoch > 0 GROUP BY e.epoch ON CONFLICT DO NOTHING;
    END IF;
    IF ended = '{}' THEN
        RETURN true;
    END IF;
    DELETE FROM picket.grants WHERE epoch = ANY (ARRAY(SELECT e FROM unnest(ended) e WHERE pg_try_advisory_xact_lock(picket.lock_key(e))));
    UPDATE picket.grants SET closed = true WHERE epoch = ANY (ended);
    RETURN NOT FOUND;
END
$_$;


ALTER FUNCTION picket.hand_over(from_epoch bigint, from_hash text, boot text, to_epoch bigint, to_hash text, opened jsonb, ended bigint[]) OWNER TO fence;

--
-- Name: known_part(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.known_part(scope text) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN starts_with(scope, chr(1)) THEN '/'::text ELSE split_part(scope, ('/'::text || chr(1)), 1) END;


ALTER FUNCTION picket.known_part(scope text) OWNER TO fence;

--
-- Name: layout(text, name[], oid, oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.layout(resource text, omitted name[], root oid, rel oid) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET quote_all_identifiers TO 'off'
    AS $$
BEGIN
    RETURN (SELECT jsonb_build_object('resource', resource, 'table', root::bigint, 'key', picket.row_key(root), 'omitted', omitted,
            'columns', jsonb_agg(jsonb_build_object('name', a.attname, 'number', r.attnum, 'type', format_type(a.atttypid, a.atttypmod))
                || CASE a.attgenerated WHEN 'v' THEN '{"virtual": true}'::jsonb ELSE '{}' END ORDER BY a.attnum))
        FROM pg_attribute a LEFT JOIN pg_attribute r ON r.attrelid = root AND r.attname = a.attname
        WHERE a.attrelid = rel AND a.attnum > 0 AND NOT a.attisdropped)::text;
END
$$;


ALTER FUNCTION picket.layout(resource text, omitted name[], root oid, rel oid) OWNER TO fence;

--
-- Name: lock_grant(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.lock_grant() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN CASE WHEN pg_catalog.current_setting('picket.current_grant', true) OPERATOR(pg_catalog.~) '^[1-9][0-9]{0,15}[.]'
        THEN pg_catalog.pg_advisory_xact_lock_shared(x'5040000000000000'::bigint OPERATOR(pg_catalog.|)
            pg_catalog.split_part(pg_catalog.current_setting('picket.current_grant', true), '.', 1)::bigint) IS NOT NULL ELSE true END;
END
$$;


ALTER FUNCTION picket.lock_grant() OWNER TO fence;

--
-- Name: lock_key(bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.lock_key(epoch bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (('0101000001000000000000000000000000000000000000000000000000000000'::"bit")::bigint | epoch);


ALTER FUNCTION picket.lock_key(epoch bigint) OWNER TO fence;

--
-- Name: mark_undone(bigint[], bigint[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.mark_undone(changes bigint[], redone bigint[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    mine bigint := picket.undoing();
    earlier bigint;
BEGIN
    INSERT INTO picket.undone SELECT unnest(changes), mine;
    FOR earlier IN SELECT epoch FROM picket.undos WHERE epoch = ANY (redone) LOOP
        DELETE FROM picket.undone WHERE epoch = earlier AND NOT EXISTS (
            SELECT FROM picket.transactions t JOIN picket.changes c ON c.xid = t.xid AND c.epoch = t.epoch
            WHERE t.epoch = earlier AND NOT EXISTS (SELECT FROM picket.undone u WHERE u.change = c.id));
    END LOOP;
END
$$;


ALTER FUNCTION picket.mark_undone(changes bigint[], redone bigint[]) OWNER TO fence;

--
-- Name: note(text, bigint, integer, boolean, text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean, scope text) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    kind bigint := coalesce(observed::integer * 8 - 1 + array_position(ARRAY['receiver_sealed', 'receiver_held', 'grant_required',
        'stale_or_unknown_epoch', 'inactive_grant', 'executor_mismatch', 'out_of_scope', 'grant_expired'], code), 16);
    login bigint := coalesce(to_regrole(quote_ident(session_user))::oid::bigint, 0);
    n bigint := nextval('picket.ring_head');
    lap bigint := n / 32 % 64;
    packed text;
BEGIN
    IF claimed >= 1::bigint << 53 THEN
        claimed := 0;
    END IF;
    -- A long scope loses its last segments. A checksum goes first, since two writers may fill one slot at once.
    scope := left(scope, 125);
    WHILE octet_length(scope) > 124 LOOP
        scope := substring(scope FROM '^(.*)/');
    END LOOP;
    IF scope IS NOT NULL THEN
        packed := rpad(encode(substr(sha256(int8send(n) || textsend(scope)), 1, 4) || textsend(scope), 'hex'), 256, '0');
        PERFORM setval(('picket.ring_scope_' || n % 4 * 16 + i)::regclass, ('x' || substr(packed, i * 16 + 1, 16))::bit(64)::bigint) FROM generate_series(0, 15) i;
    END IF;
    PERFORM setval(('picket.ring_what_' || n % 32)::regclass, (lap << 57) | ((kind % 16) << 53) | claimed);
    PERFORM setval(('picket.ring_who_' || n % 32)::regclass, ((lap # (kind / 16 * 32)) << 57) | (resource::bigint << 32) | login);
    PERFORM nextval(('picket.ring_count_' || kind)::regclass);
END
$$;


ALTER FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean, scope text) OWNER TO fence;

--
-- Name: noted_scope(bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.noted_scope(n bigint) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    packed bytea := (SELECT string_agg(int8send(pg_sequence_last_value(('picket.ring_scope_' || n % 4 * 16 + i)::regclass)), '' ORDER BY i) FROM generate_series(0, 15) i);
    scope bytea := rtrim(substr(packed, 5), decode('00', 'hex'));
BEGIN
    IF substr(sha256(int8send(n) || scope), 1, 4) = substr(packed, 1, 4) THEN
        RETURN convert_from(scope, 'UTF8');
    END IF;
    RETURN NULL;
END
$$;


ALTER FUNCTION picket.noted_scope(n bigint) OWNER TO fence;

--
-- Name: own_changes(bigint, integer, integer); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.own_changes(after bigint, max_rows integer, max_bytes integer) RETURNS TABLE(id bigint, layout text, old_row text, new_row text, omitted text[])
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
DECLARE
    mine bigint := picket.undoing();
    here xid8 := pg_current_xact_id();
BEGIN
    RETURN QUERY SELECT c.id, coalesce(s.layout, c.shape), c.old_row, c.new_row, c.omitted FROM (
        SELECT *, sum(coalesce(octet_length(p.old_row), 0) + coalesce(octet_length(p.new_row), 0)) OVER (ORDER BY p.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes
        FROM picket.changes p WHERE p.xid = here AND p.id > after AND p.epoch = mine ORDER BY p.id LIMIT max_rows
    ) c LEFT JOIN picket.shapes s USING (shape) WHERE coalesce(c.bytes, 0) < max_bytes ORDER BY c.id;
END
$$;


ALTER FUNCTION picket.own_changes(after bigint, max_rows integer, max_bytes integer) OWNER TO fence;

--
-- Name: parents; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.parents (
    resource text NOT NULL COLLATE pg_catalog."C",
    step integer NOT NULL,
    child text NOT NULL,
    foreign_key name[] NOT NULL,
    schema_name name NOT NULL,
    table_name name NOT NULL,
    columns name[] NOT NULL,
    kinds text[] NOT NULL
);


ALTER TABLE picket.parents OWNER TO fence;

--
-- Name: parent_fault(picket.parents); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.parent_fault(p picket.parents) RETURNS text
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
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


ALTER FUNCTION picket.parent_fault(p picket.parents) OWNER TO fence;

--
-- Name: partitions(oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.partitions(rel oid) RETURNS SETOF oid
    LANGUAGE plpgsql STABLE ROWS 10
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN QUERY WITH RECURSIVE tree (child) AS (
        SELECT i.inhrelid FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhparent WHERE i.inhparent = rel AND c.relkind = 'p'
        UNION ALL
        SELECT i.inhrelid FROM pg_inherits i JOIN tree ON i.inhparent = tree.child
    ) SELECT child FROM tree;
END
$$;


ALTER FUNCTION picket.partitions(rel oid) OWNER TO fence;

--
-- Name: pinned_text(record); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.pinned_text(r record) RETURNS text
    LANGUAGE plpgsql STABLE STRICT
    SET "DateStyle" TO 'ISO, YMD'
    SET "IntervalStyle" TO 'postgres'
    SET "TimeZone" TO 'UTC'
    SET extra_float_digits TO '1'
    SET bytea_output TO 'hex'
    SET lc_monetary TO 'C'
    SET quote_all_identifiers TO 'off'
    AS $$
BEGIN
    RETURN textin(record_out(r));
END
$$;


ALTER FUNCTION picket.pinned_text(r record) OWNER TO fence;

--
-- Name: planned_database(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.planned_database() RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN picket.database_id();


ALTER FUNCTION picket.planned_database() OWNER TO fence;

--
-- Name: planned_partitions(oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.planned_partitions(root oid) RETURNS oid[]
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
    RETURN ARRAY(SELECT child FROM (SELECT child FROM picket.partitions(root) child ORDER BY child DESC LIMIT 128) newest
        WHERE ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = child AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
            = ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped ORDER BY attnum));
END
$$;


ALTER FUNCTION picket.planned_partitions(root oid) OWNER TO fence;

--
-- Name: planned_settings(oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.planned_settings(root oid) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
    RETURN picket.settings_needed(root);
END
$$;


ALTER FUNCTION picket.planned_settings(root oid) OWNER TO fence;

--
-- Name: planned_shape(text, name[], oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.planned_shape(resource text, omitted name[], root oid) RETURNS text
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
    RETURN picket.shape(resource, omitted, root, root);
END
$$;


ALTER FUNCTION picket.planned_shape(resource text, omitted name[], root oid) OWNER TO fence;

--
-- Name: planned_start(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.planned_start() RETURNS timestamp with time zone
    LANGUAGE sql IMMUTABLE
    RETURN pg_postmaster_start_time();


ALTER FUNCTION picket.planned_start() OWNER TO fence;

--
-- Name: planned_table(regproc); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.planned_table(guard regproc) RETURNS oid
    LANGUAGE plpgsql IMMUTABLE
    AS $$
BEGIN
    RETURN picket.guarded_table(guard);
END
$$;


ALTER FUNCTION picket.planned_table(guard regproc) OWNER TO fence;

--
-- Name: prefixes(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.prefixes(prefix text) RETURNS text[]
    LANGUAGE sql IMMUTABLE
    RETURN CASE prefix WHEN ''::text THEN ARRAY[''::text] ELSE string_to_array(replace(prefix, chr(10), ('/'::text || chr(10))), chr(10)) END;


ALTER FUNCTION picket.prefixes(prefix text) OWNER TO fence;

--
-- Name: refuse(text[], integer, boolean); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.refuse(scopes text[], resource integer, enforce boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    presented text := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    why record;
BEGIN
    IF enforce AND current_setting('transaction_read_only') = 'off' AND claimed > 0 AND current_setting('transaction_isolation') <> 'read committed'
        AND NOT EXISTS (SELECT FROM picket.grants WHERE epoch = claimed) THEN
        PERFORM picket.require_fresh_snapshot(claimed);
    END IF;
    why := picket.explain(presented, scopes);
    PERFORM picket.turn_away(why.code, why.detail, why.outside, resource, enforce);
END
$$;


ALTER FUNCTION picket.refuse(scopes text[], resource integer, enforce boolean) OWNER TO fence;

--
-- Name: reject(text[], integer, boolean); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM picket.allows(ltrim(picket.granted_scopes() || '/', '/'), scopes, NULL, resource, enforce);
END
$$;


ALTER FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) OWNER TO fence;

--
-- Name: rejections(bigint, bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.rejections(seen_generation bigint, seen bigint) RETURNS jsonb
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    generation bigint := picket.generation();
    counts bigint[] := ARRAY(SELECT coalesce(pg_sequence_last_value(('picket.ring_count_' || i)::regclass), 0) FROM generate_series(0, 16) i);
    head bigint := coalesce(pg_sequence_last_value('picket.ring_head'), 0);
    entries jsonb := '[]';
    what bigint;
    who bigint;
BEGIN
    FOR back IN REVERSE least(32, head - CASE generation WHEN seen_generation THEN least(seen, head) ELSE 0 END) - 1..0 LOOP
        what := pg_sequence_last_value(('picket.ring_what_' || (head - back) % 32)::regclass);
        who := pg_sequence_last_value(('picket.ring_who_' || (head - back) % 32)::regclass);
        IF what >> 57 = (head - back) / 32 % 64 AND (who # what) >> 57 IN (0, 32) THEN
            entries := entries || jsonb_build_object('kind', CASE (who # what) >> 57 WHEN 0 THEN (what >> 53) & 15 ELSE 16 END,
                'epoch', what & ((1::bigint << 53) - 1), 'resource', (who >> 32) & ((1 << 25) - 1),
                'login', (SELECT rolname FROM pg_roles WHERE oid = (who & 4294967295)::oid),
                'scope', CASE (what >> 53) & 7 WHEN 6 THEN picket.noted_scope(head - back) END);
        END IF;
    END LOOP;
    RETURN jsonb_build_object('generation', generation, 'head', head, 'counts', counts, 'entries', entries);
END
$$;


ALTER FUNCTION picket.rejections(seen_generation bigint, seen bigint) OWNER TO fence;

--
-- Name: require_fresh_snapshot(bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.require_fresh_snapshot(claimed bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO picket.grants (epoch, stamp, closed, secret_hash, not_after, scope, executor)
    VALUES (claimed, '0', true, '', '-infinity', '', '') ON CONFLICT DO NOTHING;
    RAISE SQLSTATE 'PK000';
EXCEPTION WHEN SQLSTATE 'PK000' THEN -- undoes the insert
END
$$;


ALTER FUNCTION picket.require_fresh_snapshot(claimed bigint) OWNER TO fence;

--
-- Name: row_key(oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.row_key(rel oid) RETURNS name[]
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN coalesce((SELECT array_agg(a.attname ORDER BY k.place)
        FROM pg_index i CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k (number, place)
        JOIN pg_attribute a ON a.attrelid = rel AND a.attnum = k.number
        WHERE i.indrelid = rel AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL AND k.place <= i.indnkeyatts
        GROUP BY i.indexrelid, i.indisprimary HAVING bool_and(a.attnotnull)
        ORDER BY i.indisprimary DESC, 1 LIMIT 1), '{}');
END
$$;


ALTER FUNCTION picket.row_key(rel oid) OWNER TO fence;

--
-- Name: seal(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.seal(reason text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'on', true);
    UPDATE picket.state SET closed_reason = reason, nonce = gen_random_uuid();
    DELETE FROM picket.admission;
    UPDATE picket.grants SET closed = true WHERE NOT closed;
END
$$;


ALTER FUNCTION picket.seal(reason text) OWNER TO fence;

--
-- Name: secret_hash(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.secret_hash(presented text) RETURNS bytea
    LANGUAGE sql STABLE
    RETURN sha256(convert_to(substr(presented, (strpos(presented, '.'::text) + 1)), 'UTF8'::name));


ALTER FUNCTION picket.secret_hash(presented text) OWNER TO fence;

--
-- Name: segment(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.segment(value text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ((value COLLATE "C") ~ '[%/\x01-\x1f\x7f]|^[.]{0,2}$'::text) THEN picket.escape(value) ELSE value END;


ALTER FUNCTION picket.segment(value text) OWNER TO fence;

--
-- Name: settings_needed(oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.settings_needed(rel oid) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT CASE WHEN bool_and(plain) THEN 'none' WHEN bool_and(plain OR dated) THEN 'dates' ELSE 'any' END
        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid, LATERAL (SELECT
            t.typtype = 'e' OR ARRAY[t.oid, t.typelem, t.typbasetype] && '{bool,int2,int4,int8,numeric,text,varchar,bpchar,uuid,json,jsonb,inet,tsvector}'::regtype[]::oid[],
            ARRAY[t.oid, t.typelem, t.typbasetype] && '{date,time,timestamp,timestamptz}'::regtype[]::oid[]) kind (plain, dated)
        WHERE a.attrelid = rel AND a.attnum > 0 AND NOT a.attisdropped);
END
$$;


ALTER FUNCTION picket.settings_needed(rel oid) OWNER TO fence;

--
-- Name: shape(text, name[], oid, oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.shape(resource text, omitted name[], root oid, rel oid) RETURNS text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    whole text := picket.layout(resource, omitted, root, rel);
BEGIN
    RETURN coalesce((SELECT s.shape FROM picket.shapes s WHERE s.shape = picket.shape_name(whole) AND s.layout = whole), whole);
END
$$;


ALTER FUNCTION picket.shape(resource text, omitted name[], root oid, rel oid) OWNER TO fence;

--
-- Name: shape_name(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.shape_name(layout text) RETURNS text
    LANGUAGE sql STABLE
    RETURN "left"(encode(sha256(convert_to(layout, 'UTF8'::name)), 'base64'::text), 12);


ALTER FUNCTION picket.shape_name(layout text) OWNER TO fence;

--
-- Name: spend(bigint, bigint, integer); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.spend(claimed bigint, changed bigint, resource integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
#variable_conflict use_column
DECLARE
    b record;
    wanted bigint;
    had bigint;
    taken bigint;
    here integer;
BEGIN
    FOR b IN SELECT unnest(pools) AS id, unnest(limits) AS most FROM picket.budgets WHERE epoch = claimed AND changed IS DISTINCT FROM 0 LOOP
        IF changed IS NULL THEN
            PERFORM picket.turn_away('over_budget', 'This grant has a budget, and these rows cannot be counted. Use DELETE in place of TRUNCATE. '
                'If it is no TRUNCATE, an older Picket protected the table: have picket protect run for it again.', NULL, resource, true);
        END IF;
        wanted := changed;
        -- The setting picket.lane only says where to look first, so a writer gains nothing by changing it.
        here := (pg_backend_pid() + coalesce(ascii(current_setting('picket.lane', true)), 0)) & 63;
        FOR i IN 1..64 LOOP
            IF pg_try_advisory_xact_lock(x'5080000000000000'::bigint | (b.id % (1::bigint << 49) * 64 + here)) THEN
                SELECT used INTO had FROM picket.spent WHERE pool = b.id AND lane = here ORDER BY page DESC LIMIT 1;
                taken := least(wanted, (b.most + 63 - here) / 64 - coalesce(had, 0));
                IF taken > 0 THEN
                    -- The page follows from the count that was read, so an old snapshot meets a newer row and fails.
                    INSERT INTO picket.spent VALUES (b.id, here, coalesce(had, 0) / 256, coalesce(had, 0) + taken)
                    ON CONFLICT (pool, lane, page) DO UPDATE SET used = excluded.used;
                    wanted := wanted - taken;
                    EXIT WHEN wanted = 0;
                END IF;
            END IF;
            here := (here + 1) & 63;
            PERFORM set_config('picket.lane', chr(64 + ((here - pg_backend_pid()) & 63)), false);
        END LOOP;
        CONTINUE WHEN wanted = 0;
        had := picket.spent_of(b.id) - (changed - wanted);
        IF had + changed <= b.most THEN
            RAISE serialization_failure USING MESSAGE = 'picket: other open transactions have what is left of this grant''s budget; try again when they have ended';
        END IF;
        PERFORM picket.turn_away('over_budget', format('This grant may change %s rows. This statement would pass that budget, so it has changed nothing. '
            'Stop this work and do not retry.', b.most), NULL, resource, true);
    END LOOP;
END
$$;


ALTER FUNCTION picket.spend(claimed bigint, changed bigint, resource integer) OWNER TO fence;

--
-- Name: spent; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.spent (
    pool bigint NOT NULL,
    lane integer NOT NULL,
    page bigint NOT NULL,
    used bigint NOT NULL
);


ALTER TABLE picket.spent OWNER TO fence;

--
-- Name: spent_of(bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.spent_of(pool bigint) RETURNS bigint
    LANGUAGE sql STABLE
    RETURN (SELECT COALESCE(sum((SELECT s.used FROM picket.spent s WHERE ((s.pool = spent_of.pool) AND (s.lane = l.l)) ORDER BY s.page DESC LIMIT 1)), (0)::numeric) AS "coalesce" FROM generate_series(0, 63) l(l));


ALTER FUNCTION picket.spent_of(pool bigint) OWNER TO fence;

--
-- Name: terminate(text[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.terminate(transactions text[]) RETURNS SETOF text
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    w record;
BEGIN
    FOR w IN SELECT DISTINCT pid, transaction FROM picket.writers WHERE transaction = ANY (transactions) AND pid IS NOT NULL LOOP
        BEGIN
            PERFORM pg_terminate_backend(w.pid);
        EXCEPTION WHEN insufficient_privilege THEN
            RETURN NEXT w.transaction;
        END;
    END LOOP;
END
$$;


ALTER FUNCTION picket.terminate(transactions text[]) OWNER TO fence;

--
-- Name: turn_away(text, text, text, integer, boolean); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.turn_away(code text, detail text, scope text, resource integer, enforce boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    claimed bigint := picket.epoch_of(current_setting('picket.current_grant', true));
BEGIN
    IF current_setting('transaction_read_only') = 'off' THEN
        PERFORM picket.note(code, claimed, resource, NOT enforce, scope);
    END IF;
    IF enforce THEN
        RAISE LOG 'picket rejected a write: code=% epoch=% login=%', code, claimed, quote_ident(session_user);
        RAISE USING MESSAGE = format('picket: %s: %s', code, detail), ERRCODE = CASE code WHEN 'receiver_sealed' THEN 'PK503' ELSE 'PK403' END;
    END IF;
END
$$;


ALTER FUNCTION picket.turn_away(code text, detail text, scope text, resource integer, enforce boolean) OWNER TO fence;

--
-- Name: undoing(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.undoing() RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    presented text := current_setting('picket.current_grant', true);
BEGIN
    PERFORM picket.enter(presented);
    IF NOT EXISTS (SELECT FROM picket.undos WHERE epoch = picket.epoch_of(presented)) THEN
        RAISE insufficient_privilege USING MESSAGE = 'picket: only the grant of an undo may do this';
    END IF;
    RETURN picket.epoch_of(presented);
END
$$;


ALTER FUNCTION picket.undoing() OWNER TO fence;

--
-- Name: within(text, text[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.within(scope text, prefixes text[]) RETURNS boolean
    LANGUAGE sql STABLE
    RETURN ((((scope || '/'::text) COLLATE "C") ^@ ANY (prefixes)) OR ((strpos((scope COLLATE "C"), chr(1)) > 0) AND picket.covers_orphan(scope, prefixes)));


ALTER FUNCTION picket.within(scope text, prefixes text[]) OWNER TO fence;

--
-- Name: admitted; Type: VIEW; Schema: picket; Owner: fence
--

CREATE VIEW picket.admitted AS
 SELECT admission.started,
    admission.database,
    admission.generation
   FROM picket.admission
  WHERE ((admission.xmin = admission.stamp) AND (admission.started = pg_postmaster_start_time()) AND (admission.database = picket.database_id()) AND (admission.generation = pg_sequence_last_value('picket.generation'::regclass)));


ALTER TABLE picket.admitted OWNER TO fence;

--
-- Name: budgets; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.budgets (
    epoch bigint NOT NULL,
    pools bigint[] NOT NULL,
    limits bigint[] NOT NULL
);


ALTER TABLE picket.budgets OWNER TO fence;

--
-- Name: change_id; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE SEQUENCE picket.change_id
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.change_id OWNER TO fence;

--
-- Name: changes; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.changes (
    xid xid8 NOT NULL,
    id bigint NOT NULL,
    epoch bigint NOT NULL,
    "time" timestamp with time zone NOT NULL,
    nested boolean NOT NULL,
    orphan boolean NOT NULL,
    executor text NOT NULL,
    shape text NOT NULL COLLATE pg_catalog."C",
    old_scope text COLLATE pg_catalog."C",
    new_scope text COLLATE pg_catalog."C",
    old_row text,
    new_row text,
    omitted text[]
);


ALTER TABLE picket.changes OWNER TO fence;

--
-- Name: grants; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.grants (
    epoch bigint NOT NULL,
    stamp xid NOT NULL,
    started timestamp with time zone,
    database text COLLATE pg_catalog."C",
    generation bigint,
    closed boolean NOT NULL,
    secret_hash bytea NOT NULL,
    not_after timestamp with time zone NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C",
    prefix text GENERATED ALWAYS AS (
CASE scope
    WHEN '/'::text THEN ''::text
    ELSE (scope || '/'::text)
END) STORED COLLATE pg_catalog."C",
    executor text NOT NULL,
    login text COLLATE pg_catalog."C"
);


ALTER TABLE picket.grants OWNER TO fence;

--
-- Name: held_grants; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.held_grants (
    epoch bigint NOT NULL,
    scope text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE picket.held_grants OWNER TO fence;

--
-- Name: holds; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.holds (
    scope text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE picket.holds OWNER TO fence;

--
-- Name: numbering; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.numbering (
    one boolean DEFAULT true NOT NULL,
    stamp xid NOT NULL,
    seen pg_snapshot NOT NULL,
    last bigint NOT NULL,
    collected bigint NOT NULL,
    CONSTRAINT numbering_one_check CHECK (one)
);


ALTER TABLE picket.numbering OWNER TO fence;

--
-- Name: receipts; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.receipts (
    scope text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    epoch bigint NOT NULL,
    executor text NOT NULL,
    "time" timestamp with time zone NOT NULL
);


ALTER TABLE picket.receipts OWNER TO fence;

--
-- Name: recorded; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.recorded (
    resource text NOT NULL COLLATE pg_catalog."C",
    since bigint NOT NULL,
    scoping name[] NOT NULL,
    ignored name[] NOT NULL,
    omitted name[] NOT NULL
);


ALTER TABLE picket.recorded OWNER TO fence;

--
-- Name: ring_count_0; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_0
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_0 OWNER TO fence;

--
-- Name: ring_count_1; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_1
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_1 OWNER TO fence;

--
-- Name: ring_count_10; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_10
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_10 OWNER TO fence;

--
-- Name: ring_count_11; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_11
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_11 OWNER TO fence;

--
-- Name: ring_count_12; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_12
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_12 OWNER TO fence;

--
-- Name: ring_count_13; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_13
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_13 OWNER TO fence;

--
-- Name: ring_count_14; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_14
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_14 OWNER TO fence;

--
-- Name: ring_count_15; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_15
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_15 OWNER TO fence;

--
-- Name: ring_count_16; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_16
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_16 OWNER TO fence;

--
-- Name: ring_count_2; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_2
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_2 OWNER TO fence;

--
-- Name: ring_count_3; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_3
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_3 OWNER TO fence;

--
-- Name: ring_count_4; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_4
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_4 OWNER TO fence;

--
-- Name: ring_count_5; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_5
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_5 OWNER TO fence;

--
-- Name: ring_count_6; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_6
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_6 OWNER TO fence;

--
-- Name: ring_count_7; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_7
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_7 OWNER TO fence;

--
-- Name: ring_count_8; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_8
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_8 OWNER TO fence;

--
-- Name: ring_count_9; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_count_9
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_count_9 OWNER TO fence;

--
-- Name: ring_head; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_head
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_head OWNER TO fence;

--
-- Name: ring_scope_0; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_0
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_0 OWNER TO fence;

--
-- Name: ring_scope_1; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_1
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_1 OWNER TO fence;

--
-- Name: ring_scope_10; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_10
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_10 OWNER TO fence;

--
-- Name: ring_scope_11; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_11
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_11 OWNER TO fence;

--
-- Name: ring_scope_12; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_12
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_12 OWNER TO fence;

--
-- Name: ring_scope_13; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_13
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_13 OWNER TO fence;

--
-- Name: ring_scope_14; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_14
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_14 OWNER TO fence;

--
-- Name: ring_scope_15; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_15
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_15 OWNER TO fence;

--
-- Name: ring_scope_16; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_16
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_16 OWNER TO fence;

--
-- Name: ring_scope_17; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_17
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_17 OWNER TO fence;

--
-- Name: ring_scope_18; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_18
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_18 OWNER TO fence;

--
-- Name: ring_scope_19; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_19
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_19 OWNER TO fence;

--
-- Name: ring_scope_2; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_2
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_2 OWNER TO fence;

--
-- Name: ring_scope_20; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_20
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_20 OWNER TO fence;

--
-- Name: ring_scope_21; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_21
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_21 OWNER TO fence;

--
-- Name: ring_scope_22; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_22
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_22 OWNER TO fence;

--
-- Name: ring_scope_23; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_23
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_23 OWNER TO fence;

--
-- Name: ring_scope_24; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_24
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_24 OWNER TO fence;

--
-- Name: ring_scope_25; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_25
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_25 OWNER TO fence;

--
-- Name: ring_scope_26; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_26
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_26 OWNER TO fence;

--
-- Name: ring_scope_27; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_27
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_27 OWNER TO fence;

--
-- Name: ring_scope_28; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_28
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_28 OWNER TO fence;

--
-- Name: ring_scope_29; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_29
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_29 OWNER TO fence;

--
-- Name: ring_scope_3; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_3
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_3 OWNER TO fence;

--
-- Name: ring_scope_30; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_30
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_30 OWNER TO fence;

--
-- Name: ring_scope_31; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_31
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_31 OWNER TO fence;

--
-- Name: ring_scope_32; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_32
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_32 OWNER TO fence;

--
-- Name: ring_scope_33; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_33
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_33 OWNER TO fence;

--
-- Name: ring_scope_34; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_34
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_34 OWNER TO fence;

--
-- Name: ring_scope_35; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_35
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_35 OWNER TO fence;

--
-- Name: ring_scope_36; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_36
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_36 OWNER TO fence;

--
-- Name: ring_scope_37; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_37
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_37 OWNER TO fence;

--
-- Name: ring_scope_38; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_38
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_38 OWNER TO fence;

--
-- Name: ring_scope_39; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_39
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_39 OWNER TO fence;

--
-- Name: ring_scope_4; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_4
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_4 OWNER TO fence;

--
-- Name: ring_scope_40; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_40
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_40 OWNER TO fence;

--
-- Name: ring_scope_41; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_41
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_41 OWNER TO fence;

--
-- Name: ring_scope_42; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_42
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_42 OWNER TO fence;

--
-- Name: ring_scope_43; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_43
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_43 OWNER TO fence;

--
-- Name: ring_scope_44; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_44
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_44 OWNER TO fence;

--
-- Name: ring_scope_45; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_45
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_45 OWNER TO fence;

--
-- Name: ring_scope_46; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_46
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_46 OWNER TO fence;

--
-- Name: ring_scope_47; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_47
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_47 OWNER TO fence;

--
-- Name: ring_scope_48; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_48
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_48 OWNER TO fence;

--
-- Name: ring_scope_49; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_49
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_49 OWNER TO fence;

--
-- Name: ring_scope_5; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_5
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_5 OWNER TO fence;

--
-- Name: ring_scope_50; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_50
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_50 OWNER TO fence;

--
-- Name: ring_scope_51; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_51
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_51 OWNER TO fence;

--
-- Name: ring_scope_52; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_52
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_52 OWNER TO fence;

--
-- Name: ring_scope_53; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_53
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_53 OWNER TO fence;

--
-- Name: ring_scope_54; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_54
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_54 OWNER TO fence;

--
-- Name: ring_scope_55; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_55
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_55 OWNER TO fence;

--
-- Name: ring_scope_56; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_56
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_56 OWNER TO fence;

--
-- Name: ring_scope_57; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_57
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_57 OWNER TO fence;

--
-- Name: ring_scope_58; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_58
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_58 OWNER TO fence;

--
-- Name: ring_scope_59; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_59
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_59 OWNER TO fence;

--
-- Name: ring_scope_6; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_6
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_6 OWNER TO fence;

--
-- Name: ring_scope_60; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_60
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_60 OWNER TO fence;

--
-- Name: ring_scope_61; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_61
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_61 OWNER TO fence;

--
-- Name: ring_scope_62; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_62
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_62 OWNER TO fence;

--
-- Name: ring_scope_63; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_63
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_63 OWNER TO fence;

--
-- Name: ring_scope_7; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_7
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_7 OWNER TO fence;

--
-- Name: ring_scope_8; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_8
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_8 OWNER TO fence;

--
-- Name: ring_scope_9; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_scope_9
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_scope_9 OWNER TO fence;

--
-- Name: ring_what_0; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_0
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_0 OWNER TO fence;

--
-- Name: ring_what_1; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_1
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_1 OWNER TO fence;

--
-- Name: ring_what_10; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_10
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_10 OWNER TO fence;

--
-- Name: ring_what_11; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_11
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_11 OWNER TO fence;

--
-- Name: ring_what_12; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_12
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_12 OWNER TO fence;

--
-- Name: ring_what_13; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_13
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_13 OWNER TO fence;

--
-- Name: ring_what_14; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_14
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_14 OWNER TO fence;

--
-- Name: ring_what_15; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_15
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_15 OWNER TO fence;

--
-- Name: ring_what_16; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_16
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_16 OWNER TO fence;

--
-- Name: ring_what_17; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_17
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_17 OWNER TO fence;

--
-- Name: ring_what_18; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_18
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_18 OWNER TO fence;

--
-- Name: ring_what_19; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_19
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_19 OWNER TO fence;

--
-- Name: ring_what_2; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_2
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_2 OWNER TO fence;

--
-- Name: ring_what_20; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_20
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_20 OWNER TO fence;

--
-- Name: ring_what_21; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_21
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_21 OWNER TO fence;

--
-- Name: ring_what_22; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_22
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_22 OWNER TO fence;

--
-- Name: ring_what_23; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_23
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_23 OWNER TO fence;

--
-- Name: ring_what_24; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_24
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_24 OWNER TO fence;

--
-- Name: ring_what_25; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_25
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_25 OWNER TO fence;

--
-- Name: ring_what_26; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_26
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_26 OWNER TO fence;

--
-- Name: ring_what_27; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_27
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_27 OWNER TO fence;

--
-- Name: ring_what_28; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_28
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_28 OWNER TO fence;

--
-- Name: ring_what_29; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_29
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_29 OWNER TO fence;

--
-- Name: ring_what_3; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_3
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_3 OWNER TO fence;

--
-- Name: ring_what_30; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_30
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_30 OWNER TO fence;

--
-- Name: ring_what_31; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_31
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_31 OWNER TO fence;

--
-- Name: ring_what_4; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_4
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_4 OWNER TO fence;

--
-- Name: ring_what_5; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_5
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_5 OWNER TO fence;

--
-- Name: ring_what_6; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_6
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_6 OWNER TO fence;

--
-- Name: ring_what_7; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_7
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_7 OWNER TO fence;

--
-- Name: ring_what_8; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_8
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_8 OWNER TO fence;

--
-- Name: ring_what_9; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_what_9
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_what_9 OWNER TO fence;

--
-- Name: ring_who_0; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_0
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_0 OWNER TO fence;

--
-- Name: ring_who_1; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_1
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_1 OWNER TO fence;

--
-- Name: ring_who_10; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_10
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_10 OWNER TO fence;

--
-- Name: ring_who_11; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_11
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_11 OWNER TO fence;

--
-- Name: ring_who_12; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_12
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_12 OWNER TO fence;

--
-- Name: ring_who_13; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_13
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_13 OWNER TO fence;

--
-- Name: ring_who_14; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_14
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_14 OWNER TO fence;

--
-- Name: ring_who_15; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_15
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_15 OWNER TO fence;

--
-- Name: ring_who_16; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_16
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_16 OWNER TO fence;

--
-- Name: ring_who_17; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_17
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_17 OWNER TO fence;

--
-- Name: ring_who_18; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_18
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_18 OWNER TO fence;

--
-- Name: ring_who_19; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_19
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_19 OWNER TO fence;

--
-- Name: ring_who_2; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_2
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_2 OWNER TO fence;

--
-- Name: ring_who_20; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_20
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_20 OWNER TO fence;

--
-- Name: ring_who_21; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_21
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_21 OWNER TO fence;

--
-- Name: ring_who_22; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_22
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_22 OWNER TO fence;

--
-- Name: ring_who_23; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_23
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_23 OWNER TO fence;

--
-- Name: ring_who_24; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_24
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_24 OWNER TO fence;

--
-- Name: ring_who_25; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_25
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_25 OWNER TO fence;

--
-- Name: ring_who_26; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_26
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_26 OWNER TO fence;

--
-- Name: ring_who_27; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_27
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_27 OWNER TO fence;

--
-- Name: ring_who_28; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_28
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_28 OWNER TO fence;

--
-- Name: ring_who_29; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_29
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_29 OWNER TO fence;

--
-- Name: ring_who_3; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_3
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_3 OWNER TO fence;

--
-- Name: ring_who_30; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_30
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_30 OWNER TO fence;

--
-- Name: ring_who_31; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_31
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_31 OWNER TO fence;

--
-- Name: ring_who_4; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_4
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_4 OWNER TO fence;

--
-- Name: ring_who_5; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_5
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_5 OWNER TO fence;

--
-- Name: ring_who_6; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_6
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_6 OWNER TO fence;

--
-- Name: ring_who_7; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_7
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_7 OWNER TO fence;

--
-- Name: ring_who_8; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_8
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_8 OWNER TO fence;

--
-- Name: ring_who_9; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.ring_who_9
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.ring_who_9 OWNER TO fence;

--
-- Name: shapes; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.shapes (
    shape text NOT NULL COLLATE pg_catalog."C",
    layout text NOT NULL
);


ALTER TABLE picket.shapes OWNER TO fence;

--
-- Name: state; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.state (
    one boolean DEFAULT true NOT NULL,
    version integer NOT NULL,
    ledger text DEFAULT ''::text NOT NULL,
    name text DEFAULT ''::text NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    hash text DEFAULT ''::text NOT NULL,
    nonce uuid DEFAULT gen_random_uuid() NOT NULL,
    closed_reason text,
    CONSTRAINT state_one_check CHECK (one)
);


ALTER TABLE picket.state OWNER TO fence;

--
-- Name: transactions; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.transactions (
    number bigint NOT NULL,
    xid xid8 NOT NULL,
    epoch bigint NOT NULL,
    first_id bigint NOT NULL,
    last_id bigint NOT NULL,
    changes bigint NOT NULL,
    total bigint NOT NULL,
    "time" timestamp with time zone NOT NULL,
    salt uuid NOT NULL,
    digest bytea NOT NULL,
    nested boolean NOT NULL,
    orphan boolean NOT NULL,
    executor text NOT NULL,
    low_scope text NOT NULL COLLATE pg_catalog."C",
    high_scope text NOT NULL COLLATE pg_catalog."C"
);


ALTER TABLE picket.transactions OWNER TO fence;

--
-- Name: undone; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.undone (
    change bigint NOT NULL,
    epoch bigint NOT NULL
);


ALTER TABLE picket.undone OWNER TO fence;

--
-- Name: undos; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.undos (
    epoch bigint NOT NULL
);


ALTER TABLE picket.undos OWNER TO fence;

--
-- Name: writers; Type: VIEW; Schema: picket; Owner: fence
--

CREATE VIEW picket.writers AS
 SELECT g.epoch,
    g.scope,
    l.pid,
    l.virtualtransaction AS transaction
   FROM (picket.grants g
     LEFT JOIN pg_locks l ON (((l.locktype = 'advisory'::text) AND l.granted AND (l.objsubid = 1) AND (l.database = (picket.database_id())::oid) AND (l.pid IS DISTINCT FROM pg_backend_pid()) AND ((((l.classid)::bigint << 32) | (l.objid)::bigint) = picket.lock_key(g.epoch)))))
  WHERE g.closed;


ALTER TABLE picket.writers OWNER TO fence;

--
-- Name: drafts; Type: TABLE; Schema: public; Owner: fence
--

CREATE TABLE public.drafts (
    id integer NOT NULL,
    n integer
);


ALTER TABLE public.drafts OWNER TO fence;

--
-- Name: notes; Type: TABLE; Schema: public; Owner: fence
--

CREATE TABLE public.notes (
    draft integer
);


ALTER TABLE public.notes OWNER TO fence;

--
-- Data for Name: admission; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.admission (one, stamp, started, database, generation) FROM stdin;
t	741	2026-12-31 11:43:38.477148+00	16388	2143026856
\.


--
-- Data for Name: budgets; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.budgets (epoch, pools, limits) FROM stdin;
30	{30}	{3}
\.


--
-- Data for Name: changes; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.changes (xid, id, epoch, "time", nested, orphan, executor, shape, old_scope, new_scope, old_row, new_row, omitted) FROM stdin;
780	2	18	2026-12-31 11:43:39.434986+00	f	f	agent	xf6Y6Uqa9Am6	drafts/1	drafts/1	(1,0)	(1,1)	\N
782	3	19	2026-12-31 11:43:39.467226+00	f	f	agent	xf6Y6Uqa9Am6	drafts/2	drafts/2	(2,0)	(2,1)	\N
785	4	20	2026-12-31 11:43:39.498821+00	f	f	agent	xf6Y6Uqa9Am6	drafts/3	drafts/3	(3,0)	(3,1)	\N
797	5	22	2026-12-31 11:43:39.573389+00	f	f	agent	xf6Y6Uqa9Am6	drafts/4	drafts/4	(4,0)	(4,1)	\N
798	6	24	2026-12-31 11:43:39.601189+00	f	f	agent	xf6Y6Uqa9Am6	drafts/5	drafts/5	(5,0)	(5,1)	\N
804	7	26	2026-12-31 11:43:39.651149+00	f	f	agent	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,0)	(6,1)	\N
818	8	28	2026-12-31 11:43:39.910241+00	f	f	admin	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,1)	(6,0)	\N
831	9	30	2026-12-31 11:43:39.982582+00	f	f	agent	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,0)	(6,1)	\N
833	10	30	2026-12-31 11:43:40.020707+00	f	f	agent	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,1)	(6,2)	\N
\.


--
-- Data for Name: grants; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.grants (epoch, stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login) FROM stdin;
18	771	2026-12-31 11:43:38.477148+00	16388	2143026856	f	\\x5444341e3499461b38caa7a1ff6c2a7eaa4a92ab6499a87853f95ce9629b2cbc	infinity	drafts/1	agent	agent
22	791	2026-12-31 11:43:38.477148+00	16388	-2143026856	f	\\xf5269675f0788218f8e7fbce619ade53f53c0a49e4dafe66ad98c2ecb1466f1c	infinity	stock/4\ndrafts/4	agent	agent
24	795	2026-12-31 11:43:38.477148+00	16388	2143026856	f	\\x5571ca5edc04bd2c7c2cbbb843c00cfbb518a323ea4ab7f40e2175fae758a8c3	infinity	drafts/5	agent	agent
30	827	2026-12-31 11:43:38.477148+00	16388	-2143026856	f	\\x18c18b1fb7dd2f907d4f38704685a451515a1d3275415d80e1f0be46fcd8f06b	infinity	drafts/6	agent	agent
\.


--
-- Data for Name: held_grants; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.held_grants (epoch, scope) FROM stdin;
20	drafts/3
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.holds (scope) FROM stdin;
drafts/3
\.


--
-- Data for Name: numbering; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.numbering (one, stamp, seen, last, collected) FROM stdin;
t	836	834:834:	1798717420101643	1798717420101643
\.


--
-- Data for Name: parents; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.parents (resource, step, child, foreign_key, schema_name, table_name, columns, kinds) FROM stdin;
public.notes	0	public.notes	{draft}	public	drafts	{id}	{simple}
\.


--
-- Data for Name: protections; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.protections (resource, digest, schema_name, table_name, columns, kinds, fingerprint) FROM stdin;
public.drafts	4c75654a5fd6153c49d592cb0bd552e0abadfb6c182279261e39d68307f7b611	public	drafts	{id}	{simple}	\\x944c8019130829818cd92f9590423bb5fffaf87c6f90891016e57f17b94243af
public.notes	79bec8c6ab3bb447bb55d096f3533d6557b3e0ec214d1d2567f024f230bdd10c	public	notes	{draft}	{simple}	\\xefaea1d37103e9c9a99caace223fb76f1d2f4987e8291b551634af0a3c4e500a
\.


--
-- Data for Name: receipts; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.receipts (scope, key, epoch, executor, "time") FROM stdin;
drafts/1	first	18	agent	2026-12-31 11:43:39.420287+00
drafts/2	first	19	agent	2026-12-31 11:43:39.452804+00
drafts/3	first	20	agent	2026-12-31 11:43:39.484274+00
stock/4	first	22	agent	2026-12-31 11:43:39.556994+00
drafts/4	first	22	agent	2026-12-31 11:43:39.556994+00
drafts/5	first	24	agent	2026-12-31 11:43:39.586591+00
drafts/6	wrong	26	agent	2026-12-31 11:43:39.631555+00
drafts/6	first	30	agent	2026-12-31 11:43:39.963595+00
drafts/6	second	30	agent	2026-12-31 11:43:40.000807+00
\.


--
-- Data for Name: recorded; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.recorded (resource, since, scoping, ignored, omitted) FROM stdin;
public.drafts	1	{id}	{}	{}
\.


--
-- Data for Name: shapes; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.shapes (shape, layout) FROM stdin;
xf6Y6Uqa9Am6	{"key": ["id"], "table": 16440, "columns": [{"name": "id", "type": "integer", "number": 1}, {"name": "n", "type": "integer", "number": 2}], "omitted": [], "resource": "public.drafts"}
\.


--
-- Data for Name: spent; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.spent (pool, lane, page, used) FROM stdin;
26	0	0	1
30	0	0	1
30	1	0	1
\.


--
-- Data for Name: state; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.state (one, version, ledger, name, epoch, hash, nonce, closed_reason) FROM stdin;
t	3	td3j34vfuvncxzhlrgkvwiuckk	shop	44	de66362b2d17107b0f82903daf3025d03803525263f4236dfc452bb22e6cb047	0b2c43f6-8db8-48e4-9f24-f218b6582093	\N
\.


--
-- Data for Name: transactions; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.transactions (number, xid, epoch, first_id, last_id, changes, total, "time", salt, digest, nested, orphan, executor, low_scope, high_scope) FROM stdin;
1798717419682252	780	18	2	2	1	1	2026-12-31 11:43:39.434986+00	becfaacd-00ed-49fd-863a-dcca68c989cb	\\x4ae3fde6ac00efde64758833d5cd901b27543e7b928c609094dbb544af84b086	f	f	agent	drafts/1/	drafts/1/
1798717419682253	782	19	3	3	1	2	2026-12-31 11:43:39.467226+00	7126a870-dd63-45f5-b800-404fd8816224	\\x169aafcd761ac9b17e19fea3292ec6796f55a41954780b7212e3c5a7f2bd3155	f	f	agent	drafts/2/	drafts/2/
1798717419682254	785	20	4	4	1	3	2026-12-31 11:43:39.498821+00	3f73b8f7-bec5-4dfe-8299-4d6fc39228a8	\\xe01e2fdf159e94f5c8a5405f121f4d42bb9129683c77a1ce72c6568e1c83c5f1	f	f	agent	drafts/3/	drafts/3/
1798717419682255	797	22	5	5	1	4	2026-12-31 11:43:39.573389+00	04e81c0f-b717-4039-8eaa-4bd359dd8347	\\xba9b49dc4e3b398a0486de4018148bf44b1da16c217d0d3145a47417e8e2ac2b	f	f	agent	drafts/4/	drafts/4/
1798717419682256	798	24	6	6	1	5	2026-12-31 11:43:39.601189+00	ef4fd633-3ef6-4a1c-a507-209c6697ef2b	\\x080f56e6eab98a918356c459d575d405cfeecfbec00d7f39decdcb684e18c2c2	f	f	agent	drafts/5/	drafts/5/
1798717419682257	804	26	7	7	1	6	2026-12-31 11:43:39.651149+00	1de4b1e2-aea1-4d53-b19b-1e8dc99a9a03	\\x91e85b358cffa678143041ac6ccc463c3ed467843c49d8f614f61351d857722c	f	f	agent	drafts/6/	drafts/6/
1798717420101641	818	28	8	8	1	7	2026-12-31 11:43:39.910241+00	216625a2-1e14-417b-af61-4731c18d92ed	\\x9058209c3c6067d5456a0e1c0af2519912ee085532919cfdfcf95f08a8da99a3	f	f	admin	drafts/6/	drafts/6/
1798717420101642	831	30	9	9	1	8	2026-12-31 11:43:39.982582+00	dcd84d6d-195f-4f53-a1c3-25a8af723baf	\\xef10b234ccbfc1e7d73ddc07c5626d441490a8decc2f620f702907477a643b47	f	f	agent	drafts/6/	drafts/6/
1798717420101643	833	30	10	10	1	9	2026-12-31 11:43:40.020707+00	99daf709-d3ab-4614-bdf1-6b8f20f79677	\\xcaf4121a5445c1cd95ff8b0e18494886075b251beaa88ae1ca7884de3978fbd8	f	f	agent	drafts/6/	drafts/6/
\.


--
-- Data for Name: undone; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.undone (change, epoch) FROM stdin;
7	28
\.


--
-- Data for Name: undos; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.undos (epoch) FROM stdin;
28
\.


--
-- Data for Name: drafts; Type: TABLE DATA; Schema: public; Owner: fence
--

COPY public.drafts (id, n) FROM stdin;
1	1
2	1
3	1
4	1
5	1
6	2
\.


--
-- Data for Name: notes; Type: TABLE DATA; Schema: public; Owner: fence
--

COPY public.notes (draft) FROM stdin;
\.


--
-- Name: change_id; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.change_id', 10, true);


--
-- Name: generation; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.generation', 2143026856, true);


--
-- Name: ring_count_0; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_0', 1, false);


--
-- Name: ring_count_1; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_1', 1, false);


--
-- Name: ring_count_10; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_10', 1, false);


--
-- Name: ring_count_11; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_11', 1, false);


--
-- Name: ring_count_12; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_12', 1, false);


--
-- Name: ring_count_13; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_13', 1, false);


--
-- Name: ring_count_14; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_14', 1, false);


--
-- Name: ring_count_15; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_15', 1, false);


--
-- Name: ring_count_16; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_16', 1, false);


--
-- Name: ring_count_2; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_2', 1, false);


--
-- Name: ring_count_3; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_3', 1, false);


--
-- Name: ring_count_4; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_4', 1, false);


--
-- Name: ring_count_5; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_5', 1, false);


--
-- Name: ring_count_6; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_6', 1, false);


--
-- Name: ring_count_7; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_7', 1, false);


--
-- Name: ring_count_8; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_8', 1, false);


--
-- Name: ring_count_9; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_count_9', 1, false);


--
-- Name: ring_head; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_head', 1, false);


--
-- Name: ring_scope_0; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_0', -9223372036854775808, false);


--
-- Name: ring_scope_1; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_1', -9223372036854775808, false);


--
-- Name: ring_scope_10; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_10', -9223372036854775808, false);


--
-- Name: ring_scope_11; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_11', -9223372036854775808, false);


--
-- Name: ring_scope_12; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_12', -9223372036854775808, false);


--
-- Name: ring_scope_13; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_13', -9223372036854775808, false);


--
-- Name: ring_scope_14; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_14', -9223372036854775808, false);


--
-- Name: ring_scope_15; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_15', -9223372036854775808, false);


--
-- Name: ring_scope_16; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_16', -9223372036854775808, false);


--
-- Name: ring_scope_17; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_17', -9223372036854775808, false);


--
-- Name: ring_scope_18; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_18', -9223372036854775808, false);


--
-- Name: ring_scope_19; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_19', -9223372036854775808, false);


--
-- Name: ring_scope_2; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_2', -9223372036854775808, false);


--
-- Name: ring_scope_20; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_20', -9223372036854775808, false);


--
-- Name: ring_scope_21; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_21', -9223372036854775808, false);


--
-- Name: ring_scope_22; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_22', -9223372036854775808, false);


--
-- Name: ring_scope_23; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_23', -9223372036854775808, false);


--
-- Name: ring_scope_24; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_24', -9223372036854775808, false);


--
-- Name: ring_scope_25; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_25', -9223372036854775808, false);


--
-- Name: ring_scope_26; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_26', -9223372036854775808, false);


--
-- Name: ring_scope_27; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_27', -9223372036854775808, false);


--
-- Name: ring_scope_28; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_28', -9223372036854775808, false);


--
-- Name: ring_scope_29; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_29', -9223372036854775808, false);


--
-- Name: ring_scope_3; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_3', -9223372036854775808, false);


--
-- Name: ring_scope_30; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_30', -9223372036854775808, false);


--
-- Name: ring_scope_31; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_31', -9223372036854775808, false);


--
-- Name: ring_scope_32; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_32', -9223372036854775808, false);


--
-- Name: ring_scope_33; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_33', -9223372036854775808, false);


--
-- Name: ring_scope_34; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_34', -9223372036854775808, false);


--
-- Name: ring_scope_35; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_35', -9223372036854775808, false);


--
-- Name: ring_scope_36; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_36', -9223372036854775808, false);


--
-- Name: ring_scope_37; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_37', -9223372036854775808, false);


--
-- Name: ring_scope_38; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_38', -9223372036854775808, false);


--
-- Name: ring_scope_39; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_39', -9223372036854775808, false);


--
-- Name: ring_scope_4; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_4', -9223372036854775808, false);


--
-- Name: ring_scope_40; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_40', -9223372036854775808, false);


--
-- Name: ring_scope_41; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_41', -9223372036854775808, false);


--
-- Name: ring_scope_42; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_42', -9223372036854775808, false);


--
-- Name: ring_scope_43; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_43', -9223372036854775808, false);


--
-- Name: ring_scope_44; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_44', -9223372036854775808, false);


--
-- Name: ring_scope_45; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_45', -9223372036854775808, false);


--
-- Name: ring_scope_46; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_46', -9223372036854775808, false);


--
-- Name: ring_scope_47; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_47', -9223372036854775808, false);


--
-- Name: ring_scope_48; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_48', -9223372036854775808, false);


--
-- Name: ring_scope_49; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_49', -9223372036854775808, false);


--
-- Name: ring_scope_5; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_5', -9223372036854775808, false);


--
-- Name: ring_scope_50; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_50', -9223372036854775808, false);


--
-- Name: ring_scope_51; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_51', -9223372036854775808, false);


--
-- Name: ring_scope_52; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_52', -9223372036854775808, false);


--
-- Name: ring_scope_53; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_53', -9223372036854775808, false);


--
-- Name: ring_scope_54; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_54', -9223372036854775808, false);


--
-- Name: ring_scope_55; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_55', -9223372036854775808, false);


--
-- Name: ring_scope_56; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_56', -9223372036854775808, false);


--
-- Name: ring_scope_57; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_57', -9223372036854775808, false);


--
-- Name: ring_scope_58; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_58', -9223372036854775808, false);


--
-- Name: ring_scope_59; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_59', -9223372036854775808, false);


--
-- Name: ring_scope_6; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_6', -9223372036854775808, false);


--
-- Name: ring_scope_60; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_60', -9223372036854775808, false);


--
-- Name: ring_scope_61; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_61', -9223372036854775808, false);


--
-- Name: ring_scope_62; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_62', -9223372036854775808, false);


--
-- Name: ring_scope_63; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_63', -9223372036854775808, false);


--
-- Name: ring_scope_7; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_7', -9223372036854775808, false);


--
-- Name: ring_scope_8; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_8', -9223372036854775808, false);


--
-- Name: ring_scope_9; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_scope_9', -9223372036854775808, false);


--
-- Name: ring_what_0; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_0', 0, false);


--
-- Name: ring_what_1; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_1', 0, false);


--
-- Name: ring_what_10; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_10', 0, false);


--
-- Name: ring_what_11; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_11', 0, false);


--
-- Name: ring_what_12; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_12', 0, false);


--
-- Name: ring_what_13; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_13', 0, false);


--
-- Name: ring_what_14; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_14', 0, false);


--
-- Name: ring_what_15; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_15', 0, false);


--
-- Name: ring_what_16; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_16', 0, false);


--
-- Name: ring_what_17; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_17', 0, false);


--
-- Name: ring_what_18; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_18', 0, false);


--
-- Name: ring_what_19; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_19', 0, false);


--
-- Name: ring_what_2; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_2', 0, false);


--
-- Name: ring_what_20; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_20', 0, false);


--
-- Name: ring_what_21; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_21', 0, false);


--
-- Name: ring_what_22; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_22', 0, false);


--
-- Name: ring_what_23; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_23', 0, false);


--
-- Name: ring_what_24; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_24', 0, false);


--
-- Name: ring_what_25; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_25', 0, false);


--
-- Name: ring_what_26; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_26', 0, false);


--
-- Name: ring_what_27; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_27', 0, false);


--
-- Name: ring_what_28; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_28', 0, false);


--
-- Name: ring_what_29; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_29', 0, false);


--
-- Name: ring_what_3; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_3', 0, false);


--
-- Name: ring_what_30; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_30', 0, false);


--
-- Name: ring_what_31; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_31', 0, false);


--
-- Name: ring_what_4; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_4', 0, false);


--
-- Name: ring_what_5; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_5', 0, false);


--
-- Name: ring_what_6; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_6', 0, false);


--
-- Name: ring_what_7; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_7', 0, false);


--
-- Name: ring_what_8; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_8', 0, false);


--
-- Name: ring_what_9; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_what_9', 0, false);


--
-- Name: ring_who_0; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_0', 0, false);


--
-- Name: ring_who_1; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_1', 0, false);


--
-- Name: ring_who_10; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_10', 0, false);


--
-- Name: ring_who_11; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_11', 0, false);


--
-- Name: ring_who_12; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_12', 0, false);


--
-- Name: ring_who_13; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_13', 0, false);


--
-- Name: ring_who_14; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_14', 0, false);


--
-- Name: ring_who_15; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_15', 0, false);


--
-- Name: ring_who_16; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_16', 0, false);


--
-- Name: ring_who_17; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_17', 0, false);


--
-- Name: ring_who_18; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_18', 0, false);


--
-- Name: ring_who_19; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_19', 0, false);


--
-- Name: ring_who_2; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_2', 0, false);


--
-- Name: ring_who_20; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_20', 0, false);


--
-- Name: ring_who_21; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_21', 0, false);


--
-- Name: ring_who_22; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_22', 0, false);


--
-- Name: ring_who_23; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_23', 0, false);


--
-- Name: ring_who_24; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_24', 0, false);


--
-- Name: ring_who_25; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_25', 0, false);


--
-- Name: ring_who_26; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_26', 0, false);


--
-- Name: ring_who_27; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_27', 0, false);


--
-- Name: ring_who_28; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_28', 0, false);


--
-- Name: ring_who_29; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_29', 0, false);


--
-- Name: ring_who_3; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_3', 0, false);


--
-- Name: ring_who_30; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_30', 0, false);


--
-- Name: ring_who_31; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_31', 0, false);


--
-- Name: ring_who_4; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_4', 0, false);


--
-- Name: ring_who_5; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_5', 0, false);


--
-- Name: ring_who_6; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_6', 0, false);


--
-- Name: ring_who_7; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_7', 0, false);


--
-- Name: ring_who_8; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_8', 0, false);


--
-- Name: ring_who_9; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.ring_who_9', 0, false);


--
-- Name: admission admission_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.admission
    ADD CONSTRAINT admission_pkey PRIMARY KEY (one);


--
-- Name: budgets budgets_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.budgets
    ADD CONSTRAINT budgets_pkey PRIMARY KEY (epoch);


--
-- Name: changes changes_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (xid, id);


--
-- Name: grants grants_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (epoch);


--
-- Name: held_grants held_grants_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.held_grants
    ADD CONSTRAINT held_grants_pkey PRIMARY KEY (epoch);


--
-- Name: holds holds_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (scope);


--
-- Name: numbering numbering_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.numbering
    ADD CONSTRAINT numbering_pkey PRIMARY KEY (one);


--
-- Name: parents parents_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.parents
    ADD CONSTRAINT parents_pkey PRIMARY KEY (resource, step);


--
-- Name: protections protections_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.protections
    ADD CONSTRAINT protections_pkey PRIMARY KEY (resource);


--
-- Name: receipts receipts_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (scope, key);


--
-- Name: recorded recorded_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.recorded
    ADD CONSTRAINT recorded_pkey PRIMARY KEY (resource);


--
-- Name: shapes shapes_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.shapes
    ADD CONSTRAINT shapes_pkey PRIMARY KEY (shape);


--
-- Name: spent spent_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.spent
    ADD CONSTRAINT spent_pkey PRIMARY KEY (pool, lane, page);


--
-- Name: state state_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (one);


--
-- Name: transactions transactions_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.transactions
    ADD CONSTRAINT transactions_pkey PRIMARY KEY (number);


--
-- Name: transactions transactions_xid_last_id_key; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.transactions
    ADD CONSTRAINT transactions_xid_last_id_key UNIQUE (xid, last_id);


--
-- Name: undone undone_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.undone
    ADD CONSTRAINT undone_pkey PRIMARY KEY (change);


--
-- Name: undos undos_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.undos
    ADD CONSTRAINT undos_pkey PRIMARY KEY (epoch);


--
-- Name: drafts drafts_pkey; Type: CONSTRAINT; Schema: public; Owner: fence
--

ALTER TABLE ONLY public.drafts
    ADD CONSTRAINT drafts_pkey PRIMARY KEY (id);


--
-- Name: transactions_epoch; Type: INDEX; Schema: picket; Owner: fence
--

CREATE INDEX transactions_epoch ON picket.transactions USING btree (epoch, number);


--
-- Name: drafts picket_fence; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence AFTER INSERT OR DELETE OR UPDATE ON public.drafts FOR EACH ROW WHEN (((SESSION_USER <> ALL (ARRAY['webapp'::name])) OR (current_setting('picket.current_grant'::text, true) <> ''::text))) EXECUTE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3();

ALTER TABLE public.drafts ENABLE ALWAYS TRIGGER picket_fence;


--
-- Name: notes picket_fence; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence AFTER INSERT OR DELETE OR UPDATE ON public.notes FOR EACH ROW EXECUTE FUNCTION picket.guard_a70f2a21ce571922161e4247();

ALTER TABLE public.notes ENABLE REPLICA TRIGGER picket_fence;


--
-- Name: drafts picket_fence_begin; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_begin BEFORE INSERT OR DELETE OR UPDATE ON public.drafts FOR EACH STATEMENT EXECUTE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3_begin();

ALTER TABLE public.drafts ENABLE ALWAYS TRIGGER picket_fence_begin;


--
-- Name: notes picket_fence_begin; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_begin BEFORE INSERT OR DELETE OR UPDATE ON public.notes FOR EACH STATEMENT EXECUTE FUNCTION picket.guard_a70f2a21ce571922161e4247_begin();

ALTER TABLE public.notes ENABLE ALWAYS TRIGGER picket_fence_begin;


--
-- Name: notes picket_fence_delete; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_delete AFTER DELETE ON public.notes REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION picket.guard_a70f2a21ce571922161e4247_bulk();

ALTER TABLE public.notes ENABLE ALWAYS TRIGGER picket_fence_delete;


--
-- Name: notes picket_fence_insert; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_insert AFTER INSERT ON public.notes REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION picket.guard_a70f2a21ce571922161e4247_bulk();

ALTER TABLE public.notes ENABLE ALWAYS TRIGGER picket_fence_insert;


--
-- Name: drafts picket_fence_truncate; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_truncate BEFORE TRUNCATE ON public.drafts FOR EACH STATEMENT WHEN (((SESSION_USER <> ALL (ARRAY['webapp'::name])) OR (current_setting('picket.current_grant'::text, true) <> ''::text))) EXECUTE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3();

ALTER TABLE public.drafts ENABLE ALWAYS TRIGGER picket_fence_truncate;


--
-- Name: notes picket_fence_truncate; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_truncate BEFORE TRUNCATE ON public.notes FOR EACH STATEMENT EXECUTE FUNCTION picket.guard_a70f2a21ce571922161e4247();

ALTER TABLE public.notes ENABLE ALWAYS TRIGGER picket_fence_truncate;


--
-- Name: notes picket_fence_update; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_update AFTER UPDATE ON public.notes REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION picket.guard_a70f2a21ce571922161e4247_bulk();

ALTER TABLE public.notes ENABLE ALWAYS TRIGGER picket_fence_update;


--
-- Name: notes picket_fence_wants_unprotect_before_attach_or_inherit; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_wants_unprotect_before_attach_or_inherit AFTER DELETE ON public.notes REFERENCING OLD TABLE AS old_rows FOR EACH ROW EXECUTE FUNCTION picket.guard_a70f2a21ce571922161e4247_begin();

ALTER TABLE public.notes DISABLE TRIGGER picket_fence_wants_unprotect_before_attach_or_inherit;


--
-- Name: notes notes_draft_fkey; Type: FK CONSTRAINT; Schema: public; Owner: fence
--

ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_draft_fkey FOREIGN KEY (draft) REFERENCES public.drafts(id);


--
-- Name: SCHEMA picket; Type: ACL; Schema: -; Owner: fence
--

GRANT USAGE ON SCHEMA picket TO PUBLIC;


--
-- Name: FUNCTION allows(prefix text, scopes text[], changed bigint, resource integer, enforce boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.allows(prefix text, scopes text[], changed bigint, resource integer, enforce boolean) FROM PUBLIC;


--
-- Name: FUNCTION await(ended bigint, wait_ms integer); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.await(ended bigint, wait_ms integer) FROM PUBLIC;


--
-- Name: FUNCTION boot(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.boot() FROM PUBLIC;


--
-- Name: FUNCTION column_kinds(rel oid, columns name[]); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.column_kinds(rel oid, columns name[]) FROM PUBLIC;


--
-- Name: FUNCTION covers(outer_scope text, inner_scope text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.covers(outer_scope text, inner_scope text) FROM PUBLIC;


--
-- Name: FUNCTION covers_orphan(scope text, prefixes text[]); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.covers_orphan(scope text, prefixes text[]) FROM PUBLIC;


--
-- Name: FUNCTION database_id(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.database_id() FROM PUBLIC;


--
-- Name: FUNCTION dated_text(r record); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.dated_text(r record) FROM PUBLIC;


--
-- Name: FUNCTION epoch_of(presented text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.epoch_of(presented text) FROM PUBLIC;


--
-- Name: FUNCTION explain(presented text, scopes text[], OUT code text, OUT detail text, OUT outside text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.explain(presented text, scopes text[], OUT code text, OUT detail text, OUT outside text) FROM PUBLIC;


--
-- Name: FUNCTION fault(p picket.protections); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.fault(p picket.protections) FROM PUBLIC;


--
-- Name: FUNCTION fingerprint(rel oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.fingerprint(rel oid) FROM PUBLIC;


--
-- Name: FUNCTION generation(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.generation() FROM PUBLIC;


--
-- Name: FUNCTION granted(locking boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.granted(locking boolean) FROM PUBLIC;


--
-- Name: FUNCTION granted_scopes(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.granted_scopes() FROM PUBLIC;


--
-- Name: FUNCTION guard_a70f2a21ce571922161e4247(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.guard_a70f2a21ce571922161e4247() FROM PUBLIC;


--
-- Name: FUNCTION guard_a70f2a21ce571922161e4247_begin(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.guard_a70f2a21ce571922161e4247_begin() FROM PUBLIC;


--
-- Name: FUNCTION guard_a70f2a21ce571922161e4247_bulk(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.guard_a70f2a21ce571922161e4247_bulk() FROM PUBLIC;


--
-- Name: FUNCTION guard_e7703040d87bdcd8bd66eae3(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.guard_e7703040d87bdcd8bd66eae3() FROM PUBLIC;


--
-- Name: FUNCTION guard_e7703040d87bdcd8bd66eae3_begin(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.guard_e7703040d87bdcd8bd66eae3_begin() FROM PUBLIC;


--
-- Name: FUNCTION guarded_table(guard regproc); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.guarded_table(guard regproc) FROM PUBLIC;


--
-- Name: FUNCTION hand_over(from_epoch bigint, from_hash text, boot text, to_epoch bigint, to_hash text, opened jsonb, ended bigint[]); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.hand_over(from_epoch bigint, from_hash text, boot text, to_epoch bigint, to_hash text, opened jsonb, ended bigint[]) FROM PUBLIC;


--
-- Name: FUNCTION known_part(scope text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.known_part(scope text) FROM PUBLIC;


--
-- Name: FUNCTION layout(resource text, omitted name[], root oid, rel oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.layout(resource text, omitted name[], root oid, rel oid) FROM PUBLIC;


--
-- Name: FUNCTION lock_key(epoch bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.lock_key(epoch bigint) FROM PUBLIC;


--
-- Name: FUNCTION note(code text, claimed bigint, resource integer, observed boolean, scope text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean, scope text) FROM PUBLIC;


--
-- Name: FUNCTION noted_scope(n bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.noted_scope(n bigint) FROM PUBLIC;


--
-- Name: FUNCTION parent_fault(p picket.parents); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.parent_fault(p picket.parents) FROM PUBLIC;


--
-- Name: FUNCTION partitions(rel oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.partitions(rel oid) FROM PUBLIC;


--
-- Name: FUNCTION pinned_text(r record); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.pinned_text(r record) FROM PUBLIC;


--
-- Name: FUNCTION planned_database(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.planned_database() FROM PUBLIC;


--
-- Name: FUNCTION planned_partitions(root oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.planned_partitions(root oid) FROM PUBLIC;


--
-- Name: FUNCTION planned_settings(root oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.planned_settings(root oid) FROM PUBLIC;


--
-- Name: FUNCTION planned_shape(resource text, omitted name[], root oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.planned_shape(resource text, omitted name[], root oid) FROM PUBLIC;


--
-- Name: FUNCTION planned_start(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.planned_start() FROM PUBLIC;


--
-- Name: FUNCTION planned_table(guard regproc); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.planned_table(guard regproc) FROM PUBLIC;


--
-- Name: FUNCTION prefixes(prefix text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.prefixes(prefix text) FROM PUBLIC;


--
-- Name: FUNCTION refuse(scopes text[], resource integer, enforce boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.refuse(scopes text[], resource integer, enforce boolean) FROM PUBLIC;


--
-- Name: FUNCTION reject(scopes text[], resource integer, enforce boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) FROM PUBLIC;


--
-- Name: FUNCTION rejections(seen_generation bigint, seen bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.rejections(seen_generation bigint, seen bigint) FROM PUBLIC;


--
-- Name: FUNCTION require_fresh_snapshot(claimed bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.require_fresh_snapshot(claimed bigint) FROM PUBLIC;


--
-- Name: FUNCTION row_key(rel oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.row_key(rel oid) FROM PUBLIC;


--
-- Name: FUNCTION seal(reason text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.seal(reason text) FROM PUBLIC;


--
-- Name: FUNCTION secret_hash(presented text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.secret_hash(presented text) FROM PUBLIC;


--
-- Name: FUNCTION settings_needed(rel oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.settings_needed(rel oid) FROM PUBLIC;


--
-- Name: FUNCTION shape(resource text, omitted name[], root oid, rel oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.shape(resource text, omitted name[], root oid, rel oid) FROM PUBLIC;


--
-- Name: FUNCTION shape_name(layout text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.shape_name(layout text) FROM PUBLIC;


--
-- Name: FUNCTION spend(claimed bigint, changed bigint, resource integer); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.spend(claimed bigint, changed bigint, resource integer) FROM PUBLIC;


--
-- Name: FUNCTION spent_of(pool bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.spent_of(pool bigint) FROM PUBLIC;


--
-- Name: FUNCTION terminate(transactions text[]); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.terminate(transactions text[]) FROM PUBLIC;


--
-- Name: FUNCTION turn_away(code text, detail text, scope text, resource integer, enforce boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.turn_away(code text, detail text, scope text, resource integer, enforce boolean) FROM PUBLIC;


--
-- Name: FUNCTION undoing(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.undoing() FROM PUBLIC;


--
-- Name: FUNCTION within(scope text, prefixes text[]); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.within(scope text, prefixes text[]) FROM PUBLIC;


--
-- Name: TABLE drafts; Type: ACL; Schema: public; Owner: fence
--

GRANT SELECT,UPDATE ON TABLE public.drafts TO agent;
GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.drafts TO webapp;


--
-- Name: TABLE notes; Type: ACL; Schema: public; Owner: fence
--

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.notes TO webapp;


--
-- PostgreSQL database dump complete
--

\unrestrict erargYr40BxSelHcLLntWBP9otMEnJHdF6v61og8gM70WhWFmoybVTMaR7PmBiX
