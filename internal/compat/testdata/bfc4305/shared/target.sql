--
-- PostgreSQL database dump
--

\restrict frhNzVr0stTtgvOiVhgrGT6lX8niyizzSIIqo3cqPsel46Tp9l2YRznOvBXg8bQ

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
    IF starts_with(prefix, chr(2)) THEN -- a rehearsal's
        prefixes := picket.prefixes(ltrim(picket.granted_scopes() || '/', '/'));
        -- This count only makes the refusal early. A writer can reset it, and picket.rehearsed counts again.
        PERFORM picket.limit_rehearsal(set_config('picket.rehearsed_changes',
            (coalesce(nullif(current_setting('picket.rehearsed_changes', true), ''), '0')::bigint + 1)::text, true)::bigint, 0);
    END IF;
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
    g.prefix := ltrim(replace(g.scope, chr(2), '') || '/', '/');
    g.scope := replace(replace(g.scope, chr(2), ''), chr(10), ', ');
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
-- Name: forbid_commit(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.forbid_commit() RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO picket.rehearsing SELECT FROM pg_trigger WHERE tgrelid = 'picket.rehearsing'::regclass AND tgname = 'refuse_commit' AND tgenabled = 'A';
    IF NOT FOUND THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: forbidden: Nothing can be rehearsed here, because the trigger that stops a commit is off. '
            'Have an administrator run: ALTER TABLE picket.rehearsing ENABLE ALWAYS TRIGGER refuse_commit';
    END IF;
END
$$;


ALTER FUNCTION picket.forbid_commit() OWNER TO fence;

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
    scopes text COLLATE "C" := (SELECT g.scope FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation'));
BEGIN
    IF starts_with(scopes, chr(2)) THEN
        PERFORM picket.forbid_commit();
        RETURN replace(scopes, chr(2), '');
    END IF;
    RETURN scopes;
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
    WHERE s.version = 4 AND s.epoch = from_epoch AND s.hash = from_hash AND s.closed_reason IS NULL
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
-- Name: keep_rehearsed(text, text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.keep_rehearsed(presented text, rows text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    mine picket.grants;
    genuine boolean;
BEGIN
    PERFORM set_config('picket.current_grant', coalesce(presented, ''), true);
    mine := picket.rehearsal();
    BEGIN
        genuine := (SELECT bool_and(currval(sequence) = part) FROM picket.proof(mine.epoch, rows));
    EXCEPTION WHEN object_not_in_prerequisite_state THEN -- this session has rehearsed nothing
    END;
    IF genuine IS NOT TRUE THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: request_mismatch: These are not the rows that this session last rehearsed under this grant. '
            'Pass the text exactly as picket.rehearsed returned it.';
    END IF;
    INSERT INTO picket.rehearsals (epoch, executor, scopes, time, salt, rows)
    VALUES (mine.epoch, mine.executor, replace(mine.scope, chr(2), ''), clock_timestamp(), gen_random_uuid(), keep_rehearsed.rows) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: key_reused: This grant has kept its rows already. Each rehearsal needs a grant of its own.';
    END IF;
    DELETE FROM picket.rehearsals WHERE action IS NULL AND epoch IN (SELECT epoch FROM (
        SELECT r.epoch, count(*) OVER w AS place, sum(octet_length(r.rows)) OVER w AS bytes FROM picket.rehearsals r
        WHERE r.executor = mine.executor AND r.action IS NULL WINDOW w AS (ORDER BY r.time DESC)) latest WHERE place > 32 OR bytes > 67108864);
END
$$;


ALTER FUNCTION picket.keep_rehearsed(presented text, rows text) OWNER TO fence;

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
-- Name: limit_rehearsal(bigint, bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.limit_rehearsal(changes bigint, bytes bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF changes > 10000 OR bytes > 16777216 THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: too_large: A rehearsal may make 10000 changes of 16 MiB in all, and this one %s. Propose the work in parts.',
            CASE WHEN changes > 10000 THEN 'makes more' ELSE 'is larger' END);
    END IF;
END
$$;


ALTER FUNCTION picket.limit_rehearsal(changes bigint, bytes bigint) OWNER TO fence;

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
-- Name: privileges(name, text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.privileges(login name, resource text) RETURNS text[]
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN ARRAY(SELECT DISTINCT held FROM picket.protections p JOIN pg_namespace n ON n.nspname = p.schema_name
        JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.table_name
        JOIN pg_roles l ON l.rolname = login AND l.rolcanlogin
        JOIN pg_roles r ON pg_has_role(l.oid, r.oid, CASE WHEN current_setting('server_version_num')::integer < 160000 THEN 'MEMBER' ELSE 'SET' END),
        LATERAL (
            SELECT format('%s (%s)', verb, a.attname) FROM pg_attribute a, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) verb
            WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND has_column_privilege(r.oid, c.oid, a.attnum, verb)
            UNION ALL SELECT 'DELETE' WHERE has_table_privilege(r.oid, c.oid, 'DELETE')
            UNION ALL SELECT 'BYPASSRLS' WHERE NOT c.relrowsecurity OR l.rolbypassrls OR l.rolsuper) privilege (held)
        WHERE p.resource = privileges.resource COLLATE "C" AND has_schema_privilege(r.oid, n.oid, 'USAGE') ORDER BY 1);
END
$$;


ALTER FUNCTION picket.privileges(login name, resource text) OWNER TO fence;

--
-- Name: proof(bigint, text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.proof(epoch bigint, rows text) RETURNS TABLE(sequence regclass, part bigint)
    LANGUAGE plpgsql
    AS $$
DECLARE
    digest text := encode(sha256(int8send(epoch) || convert_to(rows, 'UTF8')), 'hex');
BEGIN
    RETURN QUERY SELECT ('picket.proof_' || i)::regclass, ('x' || substr(digest, i * 16 + 1, 16))::bit(64)::bigint FROM generate_series(0, 3) i;
END
$$;


ALTER FUNCTION picket.proof(epoch bigint, rows text) OWNER TO fence;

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
-- Name: refuse_commit(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.refuse_commit() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: forbidden: This transaction is a rehearsal, so it cannot commit, be prepared, or run '
        'SET CONSTRAINTS ALL IMMEDIATE. Leave that statement out: deferred constraints are checked when the rehearsal ends.';
END
$$;


ALTER FUNCTION picket.refuse_commit() OWNER TO fence;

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
-- Name: rehearsal(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.rehearsal() RETURNS picket.grants
    LANGUAGE plpgsql
    AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    mine picket.grants;
BEGIN
    PERFORM picket.granted(true); -- for its locks
    SELECT g.* INTO mine FROM picket.grants g WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation');
    IF NOT FOUND THEN
        PERFORM picket.refuse('{}', 0, true);
    ELSIF NOT starts_with(mine.scope, chr(2)) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'picket: invalid: this grant can commit, so it is no rehearsal''s; ask for one with POST /v1/rehearsals';
    END IF;
    RETURN mine;
END
$$;


ALTER FUNCTION picket.rehearsal() OWNER TO fence;

--
-- Name: rehearse(text); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.rehearse(presented text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $_$
DECLARE
    carried text := current_setting('picket.current_grant', true);
    marked boolean := current_setting('picket.unfenced', true) = 'on';
    -- A guard's comment has the settings of its protection.
    exempt_on text := (SELECT min(s -> 'protection' ->> 'resource') FROM pg_proc f,
        LATERAL (SELECT CASE WHEN f.pronamespace = 'picket'::regnamespace AND f.proname ~ '^guard_[0-9a-f]+$' THEN obj_description(f.oid, 'pg_proc')::jsonb END) settings (s)
        WHERE f.proname ^@ 'guard_' AND (s -> 'protection' -> 'exempt' ? session_user::text OR marked AND s -> 'protection' -> 'exempt_marked' ? session_user::text));
BEGIN
    PERFORM set_config('picket.current_grant', coalesce(presented, ''), true), set_config('picket.rehearsed_changes', '0', true);
    PERFORM picket.rehearsal();
    IF exempt_on IS NOT NULL THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: The login %I is exempt on %s, so what it ran after a ROLLBACK would commit. '
            'Rehearse as the worker''s own login%s.', session_user, exempt_on, CASE WHEN marked THEN ', or without the setting picket.unfenced' END);
    ELSIF carried <> '' AND carried <> presented THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: forbidden: This session carries another grant, so what it ran after a ROLLBACK would commit. '
            'Rehearse on a connection without it. Under picket run, the grant is in PGOPTIONS.';
    END IF;
    PERFORM picket.forbid_commit();
END
$_$;


ALTER FUNCTION picket.rehearse(presented text) OWNER TO fence;

--
-- Name: rehearsed(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.rehearsed() RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
    deferred text := (SELECT pg_catalog.string_agg(DISTINCT pg_catalog.format('%I.%I', n.nspname, k.conname), ', ')
        FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_namespace n ON n.oid = k.connamespace
        WHERE k.condeferrable AND n.nspname <> 'picket' AND NOT pg_catalog.pg_is_other_temp_schema(n.oid) AND pg_catalog.has_schema_privilege(n.oid, 'USAGE'));
BEGIN
    IF deferred IS NOT NULL THEN
        EXECUTE 'SET CONSTRAINTS ' || deferred || ' IMMEDIATE';
    END IF;
    RETURN picket.rehearsed_rows();
END
$$;


ALTER FUNCTION picket.rehearsed() OWNER TO fence;

--
-- Name: rehearsed_rows(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.rehearsed_rows() RETURNS text
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET quote_all_identifiers TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    here xid8 := pg_current_xact_id();
    mine bigint := (picket.rehearsal()).epoch;
    t record;
    held text[];
    shapes text[] := '{}';
    layouts text[] := '{}';
    privileges jsonb := '{}';
    document text;
BEGIN
    PERFORM picket.limit_rehearsal(count(*), sum(coalesce(octet_length(old_row), 0) + coalesce(octet_length(new_row), 0)))
    FROM picket.changes WHERE xid = here AND epoch = mine;
    FOR t IN SELECT c.shape, coalesce(s.layout, c.shape) AS layout, c.secret FROM (
        SELECT shape, min(omitted[1]) FILTER (WHERE new_row IS NOT NULL) AS secret FROM picket.changes WHERE xid = here AND epoch = mine GROUP BY shape
    ) c LEFT JOIN picket.shapes s USING (shape) LOOP
        IF t.secret IS NOT NULL THEN
            RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: The rehearsal sets the column %I of %s, which the record omits. '
                'Nobody could see or apply that value, so it cannot be proposed.', t.secret, t.layout::jsonb ->> 'resource');
        END IF;
        held := picket.privileges(session_user, t.layout::jsonb ->> 'resource');
        PERFORM picket.require_readable(t.layout::jsonb, held);
        shapes := shapes || t.shape;
        layouts := layouts || t.layout;
        privileges := privileges || jsonb_build_object(t.layout::jsonb ->> 'resource', held);
    END LOOP;
    -- A transaction locks each table that it writes, and each sequence that it draws from.
    WITH written AS MATERIALIZED (
        SELECT DISTINCT c.oid::regclass::text AS name, c.relkind = 'S' AS is_sequence FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
        WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.mode NOT IN ('AccessShareLock', 'RowShareLock')
            AND c.relkind IN ('r', 'p', 'f', 'm', 'S') AND c.relpersistence <> 't' AND c.relnamespace NOT IN ('picket'::regnamespace, 'pg_catalog'::regnamespace)
            AND NOT EXISTS (SELECT FROM picket.recorded r
                WHERE r.resource = c.oid::regclass::text COLLATE "C" OR r.resource IN (SELECT pg_partition_ancestors(c.oid)::text COLLATE "C"))
    )
    SELECT json_build_object('login', session_user, 'layouts', layouts, 'privileges', privileges,
        'unshown', ARRAY(SELECT name FROM written WHERE NOT is_sequence ORDER BY 1), 'sequences', ARRAY(SELECT name FROM written WHERE is_sequence ORDER BY 1),
        'changes', ARRAY(SELECT to_json(one) FROM picket.changes c, LATERAL (SELECT array_position(shapes, c.shape COLLATE "default") - 1 AS layout, c.nested,
                coalesce(c.new_scope, c.old_scope) AS scope, c.old_row AS old, c.new_row AS new) one
            WHERE c.xid = here AND c.epoch = mine ORDER BY c.id)) INTO document;
    PERFORM picket.limit_rehearsal(0, octet_length(document));
    PERFORM setval(sequence, part) FROM picket.proof(mine, document);
    RETURN document;
END
$$;


ALTER FUNCTION picket.rehearsed_rows() OWNER TO fence;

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
-- Name: require_readable(jsonb, text[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.require_readable(layout jsonb, held text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    hidden text := (SELECT min(c ->> 'name') FROM jsonb_array_elements(layout -> 'columns') c
        WHERE NOT layout -> 'omitted' ? (c ->> 'name') AND format('SELECT (%s)', c ->> 'name') <> ALL (held));
BEGIN
    IF hidden IS NOT NULL THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: A rehearsal shows whole rows, and the login %I may not read the column %I of %s. '
            'Grant it SELECT there, or protect the table with --omit for that column.', session_user, hidden, layout ->> 'resource');
    ELSIF 'BYPASSRLS' <> ALL (held) THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: Row security binds the login %I on %s. Picket could not hold the rows to '
            'those policies when it applies them, so they cannot be rehearsed.', session_user, layout ->> 'resource');
    END IF;
END
$$;


ALTER FUNCTION picket.require_readable(layout jsonb, held text[]) OWNER TO fence;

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
    IF NOT EXISTS (SELECT FROM picket.undos WHERE epoch = picket.epoch_of(presented))
        AND NOT EXISTS (SELECT FROM picket.rehearsals WHERE applied_under = picket.epoch_of(presented)) THEN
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
-- Name: proof_0; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.proof_0
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.proof_0 OWNER TO fence;

--
-- Name: proof_1; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.proof_1
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.proof_1 OWNER TO fence;

--
-- Name: proof_2; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.proof_2
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.proof_2 OWNER TO fence;

--
-- Name: proof_3; Type: SEQUENCE; Schema: picket; Owner: fence
--

CREATE UNLOGGED SEQUENCE picket.proof_3
    START WITH -9223372036854775808
    INCREMENT BY 1
    MINVALUE -9223372036854775808
    NO MAXVALUE
    CACHE 1;


ALTER TABLE picket.proof_3 OWNER TO fence;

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
-- Name: rehearsals; Type: TABLE; Schema: picket; Owner: fence
--

CREATE TABLE picket.rehearsals (
    epoch bigint NOT NULL,
    executor text NOT NULL,
    scopes text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    salt uuid NOT NULL,
    rows text NOT NULL,
    action text,
    applied_under bigint,
    finished boolean DEFAULT false NOT NULL
);


ALTER TABLE picket.rehearsals OWNER TO fence;

--
-- Name: rehearsing; Type: TABLE; Schema: picket; Owner: fence
--

CREATE UNLOGGED TABLE picket.rehearsing (
);


ALTER TABLE picket.rehearsing OWNER TO fence;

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
t	741	2026-12-31 19:15:29.255546+00	16388	1438598054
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
783	2	18	2026-12-31 19:15:31.322681+00	f	f	agent	xf6Y6Uqa9Am6	drafts/1	drafts/1	(1,0)	(1,1)	\N
785	3	19	2026-12-31 19:15:31.373592+00	f	f	agent	xf6Y6Uqa9Am6	drafts/2	drafts/2	(2,0)	(2,1)	\N
787	4	20	2026-12-31 19:15:31.424945+00	f	f	agent	xf6Y6Uqa9Am6	drafts/3	drafts/3	(3,0)	(3,1)	\N
799	5	22	2026-12-31 19:15:31.566231+00	f	f	agent	xf6Y6Uqa9Am6	drafts/4	drafts/4	(4,0)	(4,1)	\N
800	6	24	2026-12-31 19:15:31.619651+00	f	f	agent	xf6Y6Uqa9Am6	drafts/5	drafts/5	(5,0)	(5,1)	\N
806	7	26	2026-12-31 19:15:31.720096+00	f	f	agent	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,0)	(6,1)	\N
819	8	28	2026-12-31 19:15:32.196176+00	f	f	admin	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,1)	(6,0)	\N
834	9	30	2026-12-31 19:15:32.356417+00	f	f	agent	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,0)	(6,1)	\N
840	10	30	2026-12-31 19:15:32.455083+00	f	f	agent	xf6Y6Uqa9Am6	drafts/6	drafts/6	(6,1)	(6,2)	\N
\.


--
-- Data for Name: grants; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.grants (epoch, stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login) FROM stdin;
18	772	2026-12-31 19:15:29.255546+00	16388	1438598054	f	\\x4a3ab6ffae76b525886ce35e0f82a1b496d990ccfe576aaaded874acf545676e	infinity	drafts/1	agent	agent
22	793	2026-12-31 19:15:29.255546+00	16388	-1438598054	f	\\x42f3c03082cad90081cef78e7cd0ec5b405a0c6a9cb58ee5ed5d39ffb1a398c6	infinity	stock/4\ndrafts/4	agent	agent
24	797	2026-12-31 19:15:29.255546+00	16388	1438598054	f	\\xb60b3a1640b913fc8b68a32f33b3f8cf6707fde438a4cc28e59a3132fb5c9881	infinity	drafts/5	agent	agent
30	831	2026-12-31 19:15:29.255546+00	16388	-1438598054	f	\\xf7e1480682ca027a44476d6a7a159ff10ce3b8710c50367038d735ada67cd3f3	infinity	drafts/6	agent	agent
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
t	843	841:841:	1798744532561533	1798744532561533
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
drafts/1	first	18	agent	2026-12-31 19:15:31.30423+00
drafts/2	first	19	agent	2026-12-31 19:15:31.350318+00
drafts/3	first	20	agent	2026-12-31 19:15:31.407849+00
stock/4	first	22	agent	2026-12-31 19:15:31.540954+00
drafts/4	first	22	agent	2026-12-31 19:15:31.540954+00
drafts/5	first	24	agent	2026-12-31 19:15:31.6014+00
drafts/6	wrong	26	agent	2026-12-31 19:15:31.689866+00
drafts/6	first	30	agent	2026-12-31 19:15:32.322284+00
drafts/6	second	30	agent	2026-12-31 19:15:32.407396+00
\.


--
-- Data for Name: recorded; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.recorded (resource, since, scoping, ignored, omitted) FROM stdin;
public.drafts	1	{id}	{}	{}
\.


--
-- Data for Name: rehearsals; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.rehearsals (epoch, executor, scopes, "time", salt, rows, action, applied_under, finished) FROM stdin;
63	agent	drafts/7	2026-12-31 19:15:33.356646+00	23f78f7c-b477-432c-901c-295b95e9d4b2	{"login" : "agent", "layouts" : ["{\\"key\\": [\\"id\\"], \\"table\\": 16440, \\"columns\\": [{\\"name\\": \\"id\\", \\"type\\": \\"integer\\", \\"number\\": 1}, {\\"name\\": \\"n\\", \\"type\\": \\"integer\\", \\"number\\": 2}], \\"omitted\\": [], \\"resource\\": \\"public.drafts\\"}"], "privileges" : {"public.drafts": ["BYPASSRLS", "SELECT (id)", "SELECT (n)", "UPDATE (id)", "UPDATE (n)"]}, "unshown" : [], "sequences" : [], "changes" : [{"layout":0,"nested":false,"scope":"drafts/7","old":"(7,0)","new":"(7,70)"}]}	rows	\N	f
\.


--
-- Data for Name: rehearsing; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.rehearsing  FROM stdin;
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
30	0	0	1
30	1	0	1
\.


--
-- Data for Name: state; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.state (one, version, ledger, name, epoch, hash, nonce, closed_reason) FROM stdin;
t	4	3m5iyqr67ow5hjnald5lpu5cqp	shop	67	1570fd711c54a109e9e99a57097f37516da0eafacc78943f556c1788c3ef6094	22d0e070-d598-4357-be4d-3acc1052bf5e	\N
\.


--
-- Data for Name: transactions; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.transactions (number, xid, epoch, first_id, last_id, changes, total, "time", salt, digest, nested, orphan, executor, low_scope, high_scope) FROM stdin;
1798744531760118	783	18	2	2	1	1	2026-12-31 19:15:31.322681+00	6fce3ada-dbc2-4cf8-b9f1-e674b5ae5971	\\x514b27e4aa839ba4757bd7f02ef06ad98894a26d5c88b3bbf95687e2440e3860	f	f	agent	drafts/1/	drafts/1/
1798744531760119	785	19	3	3	1	2	2026-12-31 19:15:31.373592+00	8b2fd55d-0845-4e1e-a56c-421c55ae7d35	\\x4f2b8f6c7ae4e22125fe18016462bb1b50da86503f90bd354c1355e18a9ad4e6	f	f	agent	drafts/2/	drafts/2/
1798744531760120	787	20	4	4	1	3	2026-12-31 19:15:31.424945+00	5bc82a13-d30d-419a-83be-b239f2e43e20	\\xaa4b84c939fef5cb810b8a2a92694ef0af1913e7588d76a0c861ce4e4e72d477	f	f	agent	drafts/3/	drafts/3/
1798744531760121	799	22	5	5	1	4	2026-12-31 19:15:31.566231+00	9b4bc388-d420-4b08-922e-e891489bf82b	\\xe89bb29db01dcf38a153bf44fc337c5c28b3a4fe203e21a23a940dae4c2099e0	f	f	agent	drafts/4/	drafts/4/
1798744531760122	800	24	6	6	1	5	2026-12-31 19:15:31.619651+00	a1f29ad8-e22a-47ae-81d9-958de9a9e3dd	\\xa437c50eb084c3b21408c18e46cdc101d6c86b9e79d2cc52166daf173fa1a2b6	f	f	agent	drafts/5/	drafts/5/
1798744531760123	806	26	7	7	1	6	2026-12-31 19:15:31.720096+00	2876081b-adcb-49ec-aa1a-a717ee264b25	\\x37cbcb9e72e6355aa7a3e814c281a9303c3d0d01f693917f9201e3617966bb98	f	f	agent	drafts/6/	drafts/6/
1798744532326643	819	28	8	8	1	7	2026-12-31 19:15:32.196176+00	8e730b0c-6c0d-4430-b0f9-a05a449c06f7	\\x5943b6f58f7839f3ea9a2648ff5ca18d6ad6cb9ffbdd94fcf6259cb214ce53c7	f	f	admin	drafts/6/	drafts/6/
1798744532561532	834	30	9	9	1	8	2026-12-31 19:15:32.356417+00	5d2b9bb2-cf6f-4458-a649-2e442120f3a1	\\x5cc25d4fe4ac4b5aa097d8859fe5e5597434fbc82bd9894258d1d81260c63c9c	f	f	agent	drafts/6/	drafts/6/
1798744532561533	840	30	10	10	1	9	2026-12-31 19:15:32.455083+00	22cda204-8e5c-4924-af1f-a80817b65913	\\xbfa570ac760af6cb13b2dd795f6810f186d20f7ff890696898dbc0db86b3d137	f	f	agent	drafts/6/	drafts/6/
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
7	0
\.


--
-- Data for Name: notes; Type: TABLE DATA; Schema: public; Owner: fence
--

COPY public.notes (draft) FROM stdin;
\.


--
-- Name: change_id; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.change_id', 11, true);


--
-- Name: generation; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.generation', 1438598054, true);


--
-- Name: proof_0; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.proof_0', -9204760120052914371, true);


--
-- Name: proof_1; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.proof_1', 8098074259299492972, true);


--
-- Name: proof_2; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.proof_2', 2569284003292138628, true);


--
-- Name: proof_3; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.proof_3', -6536520169296884786, true);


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
-- Name: rehearsals rehearsals_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.rehearsals
    ADD CONSTRAINT rehearsals_pkey PRIMARY KEY (epoch);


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
-- Name: rehearsing refuse_commit; Type: TRIGGER; Schema: picket; Owner: fence
--

CREATE CONSTRAINT TRIGGER refuse_commit AFTER INSERT ON picket.rehearsing DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION picket.refuse_commit();

ALTER TABLE picket.rehearsing ENABLE ALWAYS TRIGGER refuse_commit;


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
-- Name: FUNCTION forbid_commit(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.forbid_commit() FROM PUBLIC;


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
-- Name: FUNCTION limit_rehearsal(changes bigint, bytes bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.limit_rehearsal(changes bigint, bytes bigint) FROM PUBLIC;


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
-- Name: FUNCTION privileges(login name, resource text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.privileges(login name, resource text) FROM PUBLIC;


--
-- Name: FUNCTION proof(epoch bigint, rows text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.proof(epoch bigint, rows text) FROM PUBLIC;


--
-- Name: FUNCTION refuse(scopes text[], resource integer, enforce boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.refuse(scopes text[], resource integer, enforce boolean) FROM PUBLIC;


--
-- Name: FUNCTION refuse_commit(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.refuse_commit() FROM PUBLIC;


--
-- Name: FUNCTION rehearsal(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.rehearsal() FROM PUBLIC;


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
-- Name: FUNCTION require_readable(layout jsonb, held text[]); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.require_readable(layout jsonb, held text[]) FROM PUBLIC;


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

\unrestrict frhNzVr0stTtgvOiVhgrGT6lX8niyizzSIIqo3cqPsel46Tp9l2YRznOvBXg8bQ
