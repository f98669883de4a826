-- What a writer runs.

CREATE FUNCTION picket.escape(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
SET search_path = pg_catalog, pg_temp AS $$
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

-- Turns a value into one scope segment, as Picket's clients do.
CREATE FUNCTION picket.segment(value text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN value COLLATE "C" ~ E'[%/\\x01-\\x1f\\x7f]|^[.]{0,2}$' THEN picket.escape(value) ELSE value END;

CREATE FUNCTION picket.covers(outer_scope text, inner_scope text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN outer_scope = '/' OR starts_with((inner_scope || '/') COLLATE "C", outer_scope || '/');

-- The epoch that a grant claims, or 0.
CREATE FUNCTION picket.epoch_of(presented text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN CASE WHEN split_part(presented, '.', 1) ~ '^[1-9][0-9]{0,15}$' THEN split_part(presented, '.', 1)::bigint ELSE 0 END;

CREATE FUNCTION picket.secret_hash(presented text) RETURNS bytea LANGUAGE sql STABLE
RETURN sha256(convert_to(substr(presented, strpos(presented, '.') + 1), 'UTF8'));

-- The top bits keep these keys apart from the application's advisory locks.
CREATE FUNCTION picket.lock_key(epoch bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN x'5040000000000000'::bigint | epoch;

-- Notes a rejection where a rollback cannot undo it. Both halves of an entry
-- carry the ring's lap, so that a reader can tell a torn or overwritten one.
CREATE FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean) RETURNS void LANGUAGE plpgsql AS $$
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

-- Says why the check refused a write, in the order of Picket's check. It decides nothing.
CREATE FUNCTION picket.diagnose(presented text, scopes text[], OUT code text, OUT detail text) LANGUAGE plpgsql AS $$
DECLARE
    stop constant text := ' Stop this work and do not retry.';
    claimed bigint := picket.epoch_of(presented);
    work text := coalesce(left(scopes[1], 512), 'this scope');
    g picket.grants;
    outside text;
BEGIN
    SELECT * INTO g FROM picket.grants WHERE epoch = claimed AND NOT closed AND xmin = stamp;
    SELECT coalesce(left(s, 512), 'a row with NULL in a scope column') INTO outside
    FROM unnest(scopes) s WHERE s IS NULL OR NOT picket.covers(g.scope, s);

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

-- Raises serialization_failure if the grant was opened after this transaction's
-- snapshot, as an insert does that conflicts with a row it cannot see.
CREATE FUNCTION picket.require_fresh_snapshot(claimed bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO picket.grants (epoch, stamp, closed, secret_hash, not_after, scope, executor)
    VALUES (claimed, '0', true, '', '-infinity', '', '') ON CONFLICT DO NOTHING;
    RAISE SQLSTATE 'PK000';
EXCEPTION WHEN SQLSTATE 'PK000' THEN -- undoes the insert
END
$$;

-- Records a rejection and, unless observing, raises it. picket.enter has no scopes, and resource 0.
CREATE FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    presented text := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    writable boolean := current_setting('transaction_read_only') = 'off';
    why record;
BEGIN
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

-- The check. It returns the presented grant's scope, as a prefix of the scopes that
-- it covers, if the grant is usable. Any role can set the setting, so that carries
-- the secret and never a verdict. Every expression here costs time on each row.
CREATE FUNCTION picket.granted(locking boolean) RETURNS text LANGUAGE plpgsql AS $$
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

-- Presents a grant for the rest of the transaction. With a key it also leaves a
-- receipt, and returns false if the grant's scope has that receipt already.
CREATE FUNCTION picket.enter(presented text, key text DEFAULT NULL) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    presented := set_config('picket.current_grant', coalesce(presented, ''), true);
    IF picket.granted(current_setting('transaction_read_only') = 'off') IS NULL THEN
        PERFORM picket.reject('{}', 0, true);
    END IF;
    IF key IS NULL OR octet_length(key) = 0 THEN
        RETURN true;
    ELSIF octet_length(key) > 256 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('picket: invalid: key is %s bytes long; the limit is 256', octet_length(key));
    END IF;
    INSERT INTO picket.receipts (scope, key, epoch, executor, time)
    SELECT g.scope, enter.key, g.epoch, g.executor, clock_timestamp() FROM picket.grants g WHERE g.epoch = picket.epoch_of(presented)
    ON CONFLICT DO NOTHING;
    RETURN FOUND;
END
$$;
