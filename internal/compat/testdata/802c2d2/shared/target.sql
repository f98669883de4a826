--
-- PostgreSQL database dump
--

\restrict sbJAPxt3rT1naqjYl9gmPuSxr5TV7D37qQuMRxtlf3QVFGEA6f1sumkHRN4kP1a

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
-- Name: diagnose(text, text[]); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.diagnose(presented text, scopes text[], OUT code text, OUT detail text) RETURNS record
    LANGUAGE plpgsql
    AS $$
DECLARE
    stop constant text := ' Stop this work and do not retry.';
    claimed bigint := picket.epoch_of(presented);
    work text := coalesce(left(scopes[1], 512), 'this scope');
    g picket.grants;
    outside text;
BEGIN
    SELECT * INTO g FROM picket.grants WHERE epoch = claimed AND NOT closed AND xmin = stamp;
    SELECT coalesce(left(s, 512), 'a row with NULL in a scope column') INTO outside
    FROM unnest(scopes) s WHERE s IS NULL OR NOT EXISTS (SELECT FROM string_to_table(g.scope, chr(10)) own WHERE picket.covers(own, s));
    g.scope := replace(g.scope, chr(10), ', ');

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
    ELSIF outside IS NOT NULL THEN
        code := 'out_of_scope';
        detail := format('The grant covers %s, not %s. Acquire a scope that covers the write.', g.scope, outside);
    ELSIF clock_timestamp() >= g.not_after THEN
        code := 'grant_expired';
        detail := format('The lifetime of the grant on %s ended at %s.', g.scope,
            to_char(g.not_after AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')) || stop;
    END IF; -- otherwise the seal that the check met has just been lifted
END
$$;


ALTER FUNCTION picket.diagnose(presented text, scopes text[], OUT code text, OUT detail text) OWNER TO fence;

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
            PERFORM picket.reject('{}', 0, true);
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


ALTER FUNCTION picket.fault(p picket.protections) OWNER TO fence;

--
-- Name: fingerprint(oid); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.fingerprint(rel oid) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT sha256(convert_to(string_agg(concat_ws('|', t.tgname, t.tgtype, t.tgattr, t.tgdeferrable,
            regexp_replace(t.tgqual::text, ' :(location|list_start|list_end) -?[0-9]+', '', 'g'),
            f.pronamespace::regnamespace = 'picket'::regnamespace, f.proname, f.prosecdef, f.provolatile, f.proconfig, f.prosrc), '|' ORDER BY t.tgname), 'UTF8'))
        FROM pg_trigger t JOIN pg_proc f ON f.oid = t.tgfoid
        WHERE t.tgrelid = rel AND t.tgname IN ('picket_fence', 'picket_fence_truncate'));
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
    -- Closing a grant waits for the advisory lock. An old snapshot still shows a
    -- closed grant as open, but cannot lock its row once that has been deleted.
    IF (CASE WHEN locking THEN pg_advisory_xact_lock_shared(picket.lock_key(claimed)) IS NOT NULL END)
        AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM FROM picket.grants WHERE epoch = claimed FOR KEY SHARE;
    END IF;
    SELECT prefix INTO covered FROM picket.grants
    WHERE epoch = claimed AND NOT closed AND secret_hash = picket.secret_hash(presented)
        AND (login IS NULL OR login = session_user) AND clock_timestamp() < not_after
        AND xmin = stamp AND started = pg_postmaster_start_time() AND database = picket.database_id()
        AND generation = pg_sequence_last_value('picket.generation');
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
    scopes text;
BEGIN
    SELECT g.scope INTO scopes FROM picket.grants g
    WHERE g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = pg_postmaster_start_time() AND g.database = picket.database_id()
        AND g.generation = -pg_sequence_last_value('picket.generation');
    RETURN scopes;
END
$$;


ALTER FUNCTION picket.granted_scopes() OWNER TO fence;

--
-- Name: guard_e7703040d87bdcd8bd66eae3(); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3() RETURNS trigger
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
DECLARE
    prefix text COLLATE "C";
BEGIN
    prefix := picket.granted(true);
    IF TG_OP = 'UPDATE' THEN
        IF starts_with(('drafts/' || OLD."id"::text || '/') COLLATE "C", prefix) AND starts_with(('drafts/' || NEW."id"::text || '/') COLLATE "C", prefix) THEN
            RETURN NULL;
        END IF;
        PERFORM picket.reject(ARRAY[('drafts/' || OLD."id"::text) COLLATE "C", ('drafts/' || NEW."id"::text) COLLATE "C"], 24129716, true);
    ELSIF TG_OP = 'INSERT' THEN
        IF starts_with(('drafts/' || NEW."id"::text || '/') COLLATE "C", prefix) IS NOT TRUE THEN
            PERFORM picket.reject(ARRAY[('drafts/' || NEW."id"::text) COLLATE "C"], 24129716, true);
        END IF;
    ELSIF TG_OP = 'DELETE' THEN
        IF starts_with(('drafts/' || OLD."id"::text || '/') COLLATE "C", prefix) IS NOT TRUE THEN
            PERFORM picket.reject(ARRAY[('drafts/' || OLD."id"::text) COLLATE "C"], 24129716, true);
        END IF;
    ELSIF starts_with('drafts' || '/', prefix) IS NOT TRUE THEN
        PERFORM picket.reject(ARRAY['drafts'], 24129716, true);
    END IF;
    RETURN NULL;
END
$$;


ALTER FUNCTION picket.guard_e7703040d87bdcd8bd66eae3() OWNER TO fence;

--
-- Name: lock_key(bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.lock_key(epoch bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN (('0101000001000000000000000000000000000000000000000000000000000000'::"bit")::bigint | epoch);


ALTER FUNCTION picket.lock_key(epoch bigint) OWNER TO fence;

--
-- Name: note(text, bigint, integer, boolean); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    kind bigint := observed::integer * 8 - 1 + array_position(ARRAY['receiver_sealed', 'receiver_held', 'grant_required',
        'stale_or_unknown_epoch', 'inactive_grant', 'executor_mismatch', 'out_of_scope', 'grant_expired'], code);
    login bigint := coalesce(to_regrole(quote_ident(session_user))::oid::bigint, 0);
    n bigint := nextval('picket.ring_head');
    lap bigint := n / 32 % 64;
BEGIN
    IF claimed >= 1::bigint << 53 THEN
        claimed := 0;
    END IF;
    PERFORM setval(('picket.ring_what_' || n % 32)::regclass, (lap << 57) | (kind << 53) | claimed);
    PERFORM setval(('picket.ring_who_' || n % 32)::regclass, (lap << 57) | (resource::bigint << 32) | login);
    PERFORM nextval(('picket.ring_count_' || kind)::regclass);
END
$$;


ALTER FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean) OWNER TO fence;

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
-- Name: reject(text[], integer, boolean); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    prefixes text[] COLLATE "C" := string_to_array(replace(picket.granted_scopes(), chr(10), '/' || chr(10)) || '/', chr(10));
    presented text;
    claimed bigint;
    writable boolean;
    why record;
BEGIN
    IF (scopes[1] || '/') COLLATE "C" ^@ ANY (prefixes) AND (scopes[cardinality(scopes)] || '/') COLLATE "C" ^@ ANY (prefixes) THEN
        RETURN;
    END IF;
    presented := current_setting('picket.current_grant', true);
    claimed := picket.epoch_of(presented);
    writable := current_setting('transaction_read_only') = 'off';
    IF enforce AND writable AND claimed > 0 AND current_setting('transaction_isolation') <> 'read committed'
        AND NOT EXISTS (SELECT FROM picket.grants WHERE epoch = claimed) THEN
        PERFORM picket.require_fresh_snapshot(claimed);
    END IF;
    why := picket.diagnose(presented, scopes);
    IF writable THEN
        PERFORM picket.note(why.code, claimed, resource, NOT enforce);
    END IF;
    IF enforce THEN
        RAISE LOG 'picket rejected a write: code=% epoch=% login=%', why.code, claimed, quote_ident(session_user);
        RAISE USING MESSAGE = format('picket: %s: %s', why.code, why.detail),
            ERRCODE = CASE why.code WHEN 'receiver_sealed' THEN 'PK503' ELSE 'PK403' END;
    END IF;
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
    counts bigint[] := ARRAY(SELECT coalesce(pg_sequence_last_value(('picket.ring_count_' || i)::regclass), 0) FROM generate_series(0, 15) i);
    head bigint := coalesce(pg_sequence_last_value('picket.ring_head'), 0);
    entries jsonb := '[]';
    what bigint;
    who bigint;
BEGIN
    FOR back IN REVERSE least(32, head - CASE generation WHEN seen_generation THEN least(seen, head) ELSE 0 END) - 1..0 LOOP
        what := pg_sequence_last_value(('picket.ring_what_' || (head - back) % 32)::regclass);
        who := pg_sequence_last_value(('picket.ring_who_' || (head - back) % 32)::regclass);
        IF what >> 57 = (head - back) / 32 % 64 AND who >> 57 = what >> 57 THEN
            entries := entries || jsonb_build_object('kind', (what >> 53) & 15, 'epoch', what & ((1::bigint << 53) - 1),
                'resource', (who >> 32) & ((1 << 25) - 1), 'login', (SELECT rolname FROM pg_roles WHERE oid = (who & 4294967295)::oid));
        END IF;
    END LOOP;
    RETURN jsonb_build_object('generation', generation, 'head', head, 'counts', counts, 'entries', entries);
END
$$;


ALTER FUNCTION picket.rejections(seen_generation bigint, seen bigint) OWNER TO fence;

--
-- Name: report(bigint, bigint); Type: FUNCTION; Schema: picket; Owner: fence
--

CREATE FUNCTION picket.report(seen_generation bigint, seen bigint) RETURNS jsonb
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog', 'pg_temp'
    AS $$
BEGIN
    RETURN (SELECT jsonb_build_object(
        'owner', jsonb_build_object('ledger', s.ledger, 'name', s.name),
        'position', jsonb_build_object('epoch', s.epoch, 'hash', s.hash),
        'boot', picket.boot(),
        'closed_reason', s.closed_reason,
        'admitted', EXISTS (SELECT FROM picket.admitted),
        'closing', EXISTS (SELECT FROM picket.grants WHERE closed),
        'protections', (SELECT jsonb_object_agg(p.resource, jsonb_build_object('digest', p.digest, 'fault', picket.fault(p))) FROM picket.protections p),
        'ring', picket.rejections(seen_generation, seen)) FROM picket.state s);
END
$$;


ALTER FUNCTION picket.report(seen_generation bigint, seen bigint) OWNER TO fence;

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
-- Data for Name: admission; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.admission (one, stamp, started, database, generation) FROM stdin;
t	742	2026-12-29 04:32:06.538068+00	16388	3290281002
\.


--
-- Data for Name: grants; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.grants (epoch, stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login) FROM stdin;
16	765	2026-12-29 04:32:06.538068+00	16388	3290281002	f	\\x51c2a8051ba19be8f8cd07c7e781a6c02814f2a15e6f5dbe24d97396fe142d04	infinity	drafts/1	agent	agent
20	786	2026-12-29 04:32:06.538068+00	16388	-3290281002	f	\\x39a553b9a744a91be4ac84518ca0d66738532c61f4faa99d49602600836359d1	infinity	stock/4\ndrafts/4	agent	agent
22	790	2026-12-29 04:32:06.538068+00	16388	3290281002	f	\\xae39f25b11050690d4231ff9099f67ab9aadd6bee7a9ef98b101956e4265d32e	infinity	drafts/5	agent	agent
\.


--
-- Data for Name: held_grants; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.held_grants (epoch, scope) FROM stdin;
18	drafts/3
\.


--
-- Data for Name: holds; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.holds (scope) FROM stdin;
drafts/3
\.


--
-- Data for Name: protections; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.protections (resource, digest, schema_name, table_name, columns, kinds, fingerprint) FROM stdin;
public.drafts	27885fc6dd22ea32633879a55ef085f847285a9f3903db39aee67c99552f121b	public	drafts	{id}	{simple}	\\x5cc56f3668dbfe1a4fa0d924821fca6713ddbdc6b6133bc7808cf466acf58571
\.


--
-- Data for Name: receipts; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.receipts (scope, key, epoch, executor, "time") FROM stdin;
drafts/1	first	16	agent	2026-12-29 04:32:08.596867+00
drafts/2	first	17	agent	2026-12-29 04:32:08.635736+00
drafts/3	first	18	agent	2026-12-29 04:32:08.681556+00
stock/4	first	20	agent	2026-12-29 04:32:08.899345+00
drafts/4	first	20	agent	2026-12-29 04:32:08.899345+00
drafts/5	first	22	agent	2026-12-29 04:32:08.942761+00
\.


--
-- Data for Name: state; Type: TABLE DATA; Schema: picket; Owner: fence
--

COPY picket.state (one, version, ledger, name, epoch, hash, nonce, closed_reason) FROM stdin;
t	2	eh6vglynaptohmjysl2ogsipzb	shop	36	be4a8a735769c72736b05befa6fe37139388639acfd5c9bbf8e84fe3c757ce87	5b26d169-0a2d-4739-8f26-6b8591329496	\N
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
\.


--
-- Name: generation; Type: SEQUENCE SET; Schema: picket; Owner: fence
--

SELECT pg_catalog.setval('picket.generation', 3290281002, true);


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
-- Name: state state_pkey; Type: CONSTRAINT; Schema: picket; Owner: fence
--

ALTER TABLE ONLY picket.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (one);


--
-- Name: drafts drafts_pkey; Type: CONSTRAINT; Schema: public; Owner: fence
--

ALTER TABLE ONLY public.drafts
    ADD CONSTRAINT drafts_pkey PRIMARY KEY (id);


--
-- Name: drafts picket_fence; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence AFTER INSERT OR DELETE OR UPDATE ON public.drafts FOR EACH ROW WHEN (((SESSION_USER <> ALL (ARRAY['webapp'::name])) OR (current_setting('picket.current_grant'::text, true) <> ''::text))) EXECUTE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3();

ALTER TABLE public.drafts ENABLE ALWAYS TRIGGER picket_fence;


--
-- Name: drafts picket_fence_truncate; Type: TRIGGER; Schema: public; Owner: fence
--

CREATE TRIGGER picket_fence_truncate BEFORE TRUNCATE ON public.drafts FOR EACH STATEMENT WHEN (((SESSION_USER <> ALL (ARRAY['webapp'::name])) OR (current_setting('picket.current_grant'::text, true) <> ''::text))) EXECUTE FUNCTION picket.guard_e7703040d87bdcd8bd66eae3();

ALTER TABLE public.drafts ENABLE ALWAYS TRIGGER picket_fence_truncate;


--
-- Name: SCHEMA picket; Type: ACL; Schema: -; Owner: fence
--

GRANT USAGE ON SCHEMA picket TO PUBLIC;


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
-- Name: FUNCTION database_id(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.database_id() FROM PUBLIC;


--
-- Name: FUNCTION diagnose(presented text, scopes text[], OUT code text, OUT detail text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.diagnose(presented text, scopes text[], OUT code text, OUT detail text) FROM PUBLIC;


--
-- Name: FUNCTION epoch_of(presented text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.epoch_of(presented text) FROM PUBLIC;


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
-- Name: FUNCTION guard_e7703040d87bdcd8bd66eae3(); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.guard_e7703040d87bdcd8bd66eae3() FROM PUBLIC;


--
-- Name: FUNCTION lock_key(epoch bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.lock_key(epoch bigint) FROM PUBLIC;


--
-- Name: FUNCTION note(code text, claimed bigint, resource integer, observed boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean) FROM PUBLIC;


--
-- Name: FUNCTION partitions(rel oid); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.partitions(rel oid) FROM PUBLIC;


--
-- Name: FUNCTION reject(scopes text[], resource integer, enforce boolean); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) FROM PUBLIC;


--
-- Name: FUNCTION rejections(seen_generation bigint, seen bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.rejections(seen_generation bigint, seen bigint) FROM PUBLIC;


--
-- Name: FUNCTION report(seen_generation bigint, seen bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.report(seen_generation bigint, seen bigint) FROM PUBLIC;


--
-- Name: FUNCTION require_fresh_snapshot(claimed bigint); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.require_fresh_snapshot(claimed bigint) FROM PUBLIC;


--
-- Name: FUNCTION seal(reason text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.seal(reason text) FROM PUBLIC;


--
-- Name: FUNCTION secret_hash(presented text); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.secret_hash(presented text) FROM PUBLIC;


--
-- Name: FUNCTION terminate(transactions text[]); Type: ACL; Schema: picket; Owner: fence
--

REVOKE ALL ON FUNCTION picket.terminate(transactions text[]) FROM PUBLIC;


--
-- Name: TABLE drafts; Type: ACL; Schema: public; Owner: fence
--

GRANT SELECT,UPDATE ON TABLE public.drafts TO agent;
GRANT SELECT,UPDATE ON TABLE public.drafts TO webapp;


--
-- PostgreSQL database dump complete
--

\unrestrict sbJAPxt3rT1naqjYl9gmPuSxr5TV7D37qQuMRxtlf3QVFGEA6f1sumkHRN4kP1a
