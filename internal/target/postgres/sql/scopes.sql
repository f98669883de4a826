-- What a writer runs that knows of grants with several scopes. An upgrade from
-- format 1 runs this file too. It replaces only functions, so it waits for no writer.

-- The check of a grant with several scopes. If the presented grant is usable, it
-- returns them, one on each line. The caller has run picket.granted, which takes the locks.
CREATE OR REPLACE FUNCTION picket.granted_scopes() RETURNS text LANGUAGE plpgsql AS $$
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

-- Says why the check refused a write, in the order of Picket's check. It decides nothing.
CREATE OR REPLACE FUNCTION picket.diagnose(presented text, scopes text[], OUT code text, OUT detail text) LANGUAGE plpgsql AS $$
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

-- Takes a write that picket.granted did not allow, with its row's scope before and after.
-- Unless a grant with several scopes covers both, it records a rejection and, if
-- enforcing, raises it. picket.enter has no scopes, and resource 0.
CREATE OR REPLACE FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) RETURNS void LANGUAGE plpgsql AS $$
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

-- Presents a grant for the rest of the transaction. With a key it also leaves a receipt
-- under each of the grant's scopes. If one has that receipt already, it leaves none and returns false.
CREATE OR REPLACE FUNCTION picket.enter(presented text, key text DEFAULT NULL) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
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
