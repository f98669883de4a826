-- The check of a grant, and what becomes of a write that the guards' short path does not pass.

-- The prefixes of the scopes that a grant covers, from the column prefix of its row.
CREATE OR REPLACE FUNCTION picket.prefixes(prefix text) RETURNS text[] LANGUAGE sql IMMUTABLE
RETURN CASE prefix WHEN '' THEN ARRAY[''] ELSE string_to_array(replace(prefix, chr(10), '/' || chr(10)), chr(10)) END;

-- In a cascade a row's parent has gone before the row is checked. The segment that came from the
-- parent is then chr(1), which no value becomes. This returns the scope up to that segment.
CREATE OR REPLACE FUNCTION picket.known_part(scope text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE WHEN starts_with(scope, chr(1)) THEN '/' ELSE split_part(scope, '/' || chr(1), 1) END;

-- Whether a grant covers every segment of a scope but those from a parent that has gone, which that parent's guard checks.
CREATE OR REPLACE FUNCTION picket.covers_orphan(scope text, prefixes text[]) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM unnest(prefixes) prefix WHERE NOT EXISTS (
    SELECT FROM unnest(string_to_array(rtrim(prefix COLLATE "C", '/'), '/'), string_to_array(scope COLLATE "C", '/')) segment (granted, own)
    WHERE granted IS NOT NULL AND (own IN (granted, chr(1))) IS NOT TRUE));

-- Whether a grant covers a scope.
CREATE OR REPLACE FUNCTION picket.within(scope text, prefixes text[]) RETURNS boolean LANGUAGE sql STABLE
RETURN (scope || '/') COLLATE "C" ^@ ANY (prefixes) OR strpos(scope COLLATE "C", chr(1)) > 0 AND picket.covers_orphan(scope, prefixes);

-- The prefix of the presented grant, if that is usable and has one scope and no budget.
CREATE OR REPLACE FUNCTION picket.granted(locking boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    covered text;
BEGIN
    IF locking THEN
    {{template "lock"}}
    END IF;
    SELECT g.prefix INTO covered FROM picket.grants g WHERE {{template "usable"}} AND g.generation > 0;
    RETURN covered;
END
$$;

-- The scopes of the presented grant, one on each line, if it is usable. The caller has taken the locks.
-- If it is a rehearsal's, the transaction cannot commit after this: see rehearsals.sql.
CREATE OR REPLACE FUNCTION picket.granted_scopes() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    scopes text COLLATE "C" := (SELECT g.scope FROM picket.grants g WHERE {{template "usable"}});
BEGIN
    IF starts_with(scopes, chr(2)) THEN
        PERFORM picket.forbid_commit();
        RETURN replace(scopes, chr(2), '');
    END IF;
    RETURN scopes;
END
$$;

-- Says why the check refused a write, in the order of Picket's check. It decides nothing.
CREATE OR REPLACE FUNCTION picket.explain(presented text, scopes text[], OUT code text, OUT detail text, OUT outside text) LANGUAGE plpgsql AS $$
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

-- Rejects a write to the given scopes. picket.enter has no scopes, and resource 0.
CREATE OR REPLACE FUNCTION picket.refuse(scopes text[], resource integer, enforce boolean) RETURNS void LANGUAGE plpgsql AS $$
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

-- Decides on one row, given its scope before and after, and the prefix of the usable grant or NULL.
-- It returns false only in observe mode, which counts against no budget.
CREATE OR REPLACE FUNCTION picket.allows(prefix text, scopes text[], changed bigint, resource integer, enforce boolean) RETURNS boolean LANGUAGE plpgsql AS $$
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

-- The guards of formats 1 and 2 call picket.granted, and then this for a write which that did not allow.
-- They do not say whether the write is a row or a TRUNCATE, so it cannot be counted.
CREATE OR REPLACE FUNCTION picket.reject(scopes text[], resource integer, enforce boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM picket.allows(ltrim(picket.granted_scopes() || '/', '/'), scopes, NULL, resource, enforce);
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
