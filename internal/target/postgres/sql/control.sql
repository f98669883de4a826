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

CREATE FUNCTION picket.seal(reason text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'on', true);
    UPDATE picket.state SET closed_reason = reason, nonce = gen_random_uuid();
    DELETE FROM picket.admission;
    UPDATE picket.grants SET closed = true WHERE NOT closed;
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
