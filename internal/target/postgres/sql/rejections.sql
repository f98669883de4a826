-- Keeps rejections in the ring of tables.sql, and reads them back.

-- The scopes of the last few writes that were out of scope, 8 bytes to a sequence, and the count of over_budget.
CREATE UNLOGGED SEQUENCE IF NOT EXISTS picket.ring_count_16;
DO $$
BEGIN
    FOR i IN 0..63 LOOP
        EXECUTE format('CREATE UNLOGGED SEQUENCE IF NOT EXISTS picket.ring_scope_%s MINVALUE -9223372036854775808', i);
    END LOOP;
END
$$;

-- Notes a rejection where a rollback cannot undo it. Both halves of an entry carry the ring's lap, so that a reader
-- can tell a torn or overwritten one. No bit is left for a ninth code, so over_budget has its second lap half a turn off.
CREATE OR REPLACE FUNCTION picket.note(code text, claimed bigint, resource integer, observed boolean, scope text) RETURNS void LANGUAGE plpgsql AS $$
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

-- The scope of the ring's entry n, or NULL if a later one has taken its slot.
CREATE OR REPLACE FUNCTION picket.noted_scope(n bigint) RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

-- The counts are read before the ring, which a writer fills first, so nothing is counted twice.
CREATE OR REPLACE FUNCTION picket.rejections(seen_generation bigint, seen bigint) RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

-- Notes a rejection and, if enforcing, raises it.
CREATE OR REPLACE FUNCTION picket.turn_away(code text, detail text, scope text, resource integer, enforce boolean) RETURNS void LANGUAGE plpgsql AS $$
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
