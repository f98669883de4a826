-- What the authority runs, at READ COMMITTED.

CREATE OR REPLACE FUNCTION picket.generation() RETURNS bigint LANGUAGE sql
RETURN coalesce(pg_sequence_last_value('picket.generation'::regclass),
    setval('picket.generation'::regclass, 1 + (('x' || left(gen_random_uuid()::text, 8))::bit(32))::bigint));

-- Changes with everything that seals the fence, even while it is sealed.
CREATE OR REPLACE FUNCTION picket.boot() RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT left(encode(sha256(convert_to(concat_ws(' ', s.nonce, s.tableoid, picket.generation(), picket.database_id(),
        extract(epoch FROM pg_postmaster_start_time()), (SELECT xmin FROM picket.admission)), 'UTF8')), 'hex'), 32) FROM picket.state s);
END
$$;

CREATE OR REPLACE FUNCTION picket.seal(reason text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'on', true);
    UPDATE picket.state SET closed_reason = reason, nonce = gen_random_uuid();
    DELETE FROM picket.admission;
    UPDATE picket.grants SET closed = true WHERE NOT closed;
END
$$;

-- Deletes one closed grant once its writers end, unless that takes too long.
-- Later writers queue behind this lock, so they cannot starve it.
CREATE OR REPLACE FUNCTION picket.await(ended bigint, wait_ms integer) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true), set_config('lock_timeout', wait_ms::text, true);
    PERFORM pg_advisory_xact_lock(picket.lock_key(ended));
    DELETE FROM picket.grants WHERE epoch = ended AND closed;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN -- the caller looks again
END
$$;

-- Ends those of the given transactions that still use a closed grant, and
-- returns the ones that it may not end.
CREATE OR REPLACE FUNCTION picket.terminate(transactions text[]) RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

-- Closes and opens a few grants in one call, if the fence is where the caller says and is not sealed. It returns
-- NULL if it changed nothing, and otherwise whether the closed grants are gone, as they are when no writer uses them.
CREATE OR REPLACE FUNCTION picket.hand_over(from_epoch bigint, from_hash text, boot text, to_epoch bigint, to_hash text, opened jsonb, ended bigint[])
RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off SET lock_timeout = '200ms'
SET plan_cache_mode = force_generic_plan AS $$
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
        {{template "open" "opened"}};
    END IF;
    IF opened @? '$[*].budget' THEN
        {{template "open budgets" "opened"}};
    END IF;
    IF ended = '{}' THEN
        RETURN true;
    END IF;
    DELETE FROM picket.grants WHERE epoch = ANY (ARRAY(SELECT e FROM unnest(ended) e WHERE pg_try_advisory_xact_lock(picket.lock_key(e))));
    UPDATE picket.grants SET closed = true WHERE epoch = ANY (ended);
    RETURN NOT FOUND;
END
$$;
