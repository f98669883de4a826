-- What a writer runs. The rest of it is in scopes.sql.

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

-- The check of a grant with one scope. If the presented grant is usable, it returns
-- the prefix of the scopes that it covers. Any role can set the setting, so that carries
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
