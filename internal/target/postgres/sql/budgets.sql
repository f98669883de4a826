-- Budgets: how many rows a grant may still change.

-- The pools that a grant draws on, and the limit of each. A pool is named by the epoch of the grant that brought it.
CREATE TABLE IF NOT EXISTS picket.budgets (epoch bigint PRIMARY KEY, pools bigint[] NOT NULL, limits bigint[] NOT NULL);

-- A pool is dealt out over 64 lanes, and a transaction counts in lanes that no other has locked. So a grant's
-- transactions never wait for each other, and a rollback gives back what it took. A lane's count is in its
-- last page. It moves to a new one every 256 rows, since each update of one row in a transaction is slower than the last.
CREATE TABLE IF NOT EXISTS picket.spent (pool bigint, lane integer, page bigint, used bigint NOT NULL, PRIMARY KEY (pool, lane, page));

CREATE OR REPLACE FUNCTION picket.spent_of(pool bigint) RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT coalesce(sum((SELECT s.used FROM picket.spent s WHERE s.pool = spent_of.pool AND s.lane = l ORDER BY s.page DESC LIMIT 1)), 0)
    FROM generate_series(0, 63) l);

-- Counts changed rows against a usable grant's budget, if it has one, or rejects them. NULL is a number that cannot be known.
CREATE OR REPLACE FUNCTION picket.spend(claimed bigint, changed bigint, resource integer) RETURNS void LANGUAGE plpgsql AS $$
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
