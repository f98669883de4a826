-- The small parts of what a writer runs. The check itself is in scopes.sql, and in each table's guards.

CREATE OR REPLACE FUNCTION picket.escape(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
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
CREATE OR REPLACE FUNCTION picket.segment(value text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN value COLLATE "C" ~ E'[%/\\x01-\\x1f\\x7f]|^[.]{0,2}$' THEN picket.escape(value) ELSE value END;

CREATE OR REPLACE FUNCTION picket.covers(outer_scope text, inner_scope text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN outer_scope = '/' OR starts_with((inner_scope || '/') COLLATE "C", outer_scope || '/');

-- Neither of these can change during a session, and no plan outlasts one. Declared IMMUTABLE,
-- they are called when the check is planned, and not for each write.
CREATE OR REPLACE FUNCTION picket.planned_start() RETURNS timestamptz LANGUAGE sql IMMUTABLE RETURN pg_postmaster_start_time();
CREATE OR REPLACE FUNCTION picket.planned_database() RETURNS text LANGUAGE sql IMMUTABLE RETURN picket.database_id();

-- The epoch that a grant claims, or 0.
CREATE OR REPLACE FUNCTION picket.epoch_of(presented text) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN CASE WHEN split_part(presented, '.', 1) ~ '^[1-9][0-9]{0,15}$' THEN split_part(presented, '.', 1)::bigint ELSE 0 END;

CREATE OR REPLACE FUNCTION picket.secret_hash(presented text) RETURNS bytea LANGUAGE sql STABLE
RETURN sha256(convert_to(substr(presented, strpos(presented, '.') + 1), 'UTF8'));

-- Raises serialization_failure if the grant was opened after this transaction's
-- snapshot, as an insert does that conflicts with a row it cannot see.
CREATE OR REPLACE FUNCTION picket.require_fresh_snapshot(claimed bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO picket.grants (epoch, stamp, closed, secret_hash, not_after, scope, executor)
    VALUES (claimed, '0', true, '', '-infinity', '', '') ON CONFLICT DO NOTHING;
    RAISE SQLSTATE 'PK000';
EXCEPTION WHEN SQLSTATE 'PK000' THEN -- undoes the insert
END
$$;

-- Takes the presented grant's lock before a write is checked, and is always true. A hold
-- can then find a statement that stalls half-way. It runs with the writer's own rights.
CREATE OR REPLACE FUNCTION picket.lock_grant() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN {{template "early lock"}};
END
$$;
