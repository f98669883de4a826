-- What the authority runs, at READ COMMITTED.

CREATE FUNCTION picket.generation() RETURNS bigint LANGUAGE sql
RETURN coalesce(pg_sequence_last_value('picket.generation'::regclass),
    setval('picket.generation'::regclass, 1 + (('x' || left(gen_random_uuid()::text, 8))::bit(32))::bigint));

-- Changes with everything that seals the fence, even while it is sealed.
CREATE FUNCTION picket.boot() RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT left(encode(sha256(convert_to(concat_ws(' ', s.nonce, s.tableoid, picket.generation(), picket.database_id(),
        extract(epoch FROM pg_postmaster_start_time()), (SELECT xmin FROM picket.admission)), 'UTF8')), 'hex'), 32) FROM picket.state s);
END
$$;

-- The first release of Picket calls picket.install and picket.sweep, so format 1
-- has them. Both are slow with many grants, and the driver sends its own statements.
CREATE FUNCTION picket.install(batch jsonb) RETURNS boolean LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    s picket.state;
    here xid := pg_current_xact_id()::xid;
    wanted text[] := ARRAY(SELECT jsonb_array_elements_text(batch->'holds'));
    closing bigint[] := ARRAY(SELECT jsonb_array_elements_text(batch->'close')::bigint);
BEGIN
    PERFORM set_config('synchronous_commit', 'on', true);
    SELECT * INTO STRICT s FROM picket.state FOR UPDATE;
    IF (s.epoch, s.hash, picket.boot()) IS DISTINCT FROM ((batch#>>'{from,epoch}')::bigint, batch#>>'{from,hash}', batch->>'boot') THEN
        RETURN false;
    ELSIF s.closed_reason IS NOT NULL OR NOT EXISTS (SELECT FROM picket.admitted) THEN
        IF NOT (batch->'unseal')::boolean THEN
            RETURN false;
        END IF;
        DELETE FROM picket.admission;
        INSERT INTO picket.admission VALUES (true, here, pg_postmaster_start_time(), picket.database_id(), picket.generation());
    END IF;
    UPDATE picket.state SET epoch = (batch#>>'{to,epoch}')::bigint, hash = batch#>>'{to,hash}', closed_reason = NULL;

    IF (batch->'reset')::boolean THEN
        UPDATE picket.grants SET closed = true WHERE NOT closed;
    END IF;
    INSERT INTO picket.grants (epoch, stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login)
    SELECT e.epoch, here, a.started, a.database, a.generation, false, decode(e.secret_hash, 'hex'), coalesce(e.not_after, 'infinity'), e.scope, e.executor, e.login
    FROM picket.admission a, jsonb_to_recordset(batch->'open') e(epoch bigint, secret_hash text, not_after timestamptz, scope text, executor text, login text)
    ON CONFLICT (epoch) DO UPDATE SET (stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login) = (here, excluded.started,
        excluded.database, excluded.generation, false, excluded.secret_hash, excluded.not_after, excluded.scope, excluded.executor, excluded.login);
    UPDATE picket.grants SET closed = true WHERE epoch = ANY (closing) AND NOT closed;

    DELETE FROM picket.holds WHERE scope NOT IN (SELECT unnest(wanted));
    IF FOUND THEN
        DELETE FROM picket.held_grants g
        WHERE NOT EXISTS (SELECT FROM picket.holds h WHERE picket.covers(h.scope, g.scope) OR picket.covers(g.scope, h.scope));
    END IF;
    IF wanted <> '{}' THEN
        INSERT INTO picket.holds SELECT unnest(wanted) ON CONFLICT DO NOTHING;
        INSERT INTO picket.held_grants SELECT g.epoch, g.scope FROM picket.grants g
        WHERE g.closed AND EXISTS (SELECT FROM picket.holds h WHERE picket.covers(h.scope, g.scope) OR picket.covers(g.scope, h.scope))
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN true;
END
$$;

CREATE FUNCTION picket.seal(reason text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'on', true);
    UPDATE picket.state SET closed_reason = reason, nonce = gen_random_uuid();
    DELETE FROM picket.admission;
    UPDATE picket.grants SET closed = true WHERE NOT closed;
END
$$;

CREATE FUNCTION picket.sweep(most integer) RETURNS integer LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ended bigint;
    swept integer := 0;
BEGIN
    -- If a crash undoes this, the grants are still closed.
    PERFORM set_config('synchronous_commit', 'off', true);
    FOR ended IN SELECT epoch FROM picket.grants WHERE closed LOOP
        IF pg_try_advisory_xact_lock(picket.lock_key(ended)) THEN
            DELETE FROM picket.grants WHERE epoch = ended AND closed;
            swept := swept + 1;
            EXIT WHEN swept = most;
        END IF;
    END LOOP;
    RETURN swept;
END
$$;

-- Deletes one closed grant once its writers end, unless that takes too long.
-- Later writers queue behind this lock, so they cannot starve it.
CREATE FUNCTION picket.await(ended bigint, wait_ms integer) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true), set_config('lock_timeout', wait_ms::text, true);
    PERFORM pg_advisory_xact_lock(picket.lock_key(ended));
    DELETE FROM picket.grants WHERE epoch = ended AND closed;
EXCEPTION WHEN lock_not_available OR deadlock_detected THEN -- the caller looks again
END
$$;

-- The closed grants that remain, and who is using each. A prepared transaction has no pid.
CREATE VIEW picket.writers AS
SELECT g.epoch, g.scope, l.pid, l.virtualtransaction AS transaction
FROM picket.grants g LEFT JOIN pg_locks l
    ON l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND l.database = picket.database_id()::oid
    AND l.pid IS DISTINCT FROM pg_backend_pid() AND ((l.classid::bigint << 32) | l.objid::bigint) = picket.lock_key(g.epoch)
WHERE g.closed;

-- Ends those of the given transactions that still use a closed grant, and
-- returns the ones that it may not end.
CREATE FUNCTION picket.terminate(transactions text[]) RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

-- The counts are read before the ring, which a writer fills first, so nothing is counted twice.
CREATE FUNCTION picket.rejections(seen_generation bigint, seen bigint) RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

CREATE FUNCTION picket.report(seen_generation bigint, seen bigint) RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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
