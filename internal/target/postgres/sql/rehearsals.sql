-- Rehearsals: transactions that cannot commit, and the rows that they would have changed.
--
-- In picket.grants each scope of a rehearsal's grant starts with chr(2), as no row's scope does. So the
-- grant covers nothing for a guard's short path, or for the functions of an older format. Only
-- picket.granted_scopes takes those marks off, and it first makes the transaction unable to commit.
--
-- A worker carries its rows past the rollback itself:
--
--     BEGIN; SAVEPOINT s; SELECT picket.rehearse(grant);
--     ... its own statements ...
--     SELECT picket.rehearsed();  ROLLBACK TO s;  SELECT picket.keep_rehearsed(grant, that text); COMMIT

CREATE OR REPLACE FUNCTION picket.refuse_commit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: forbidden: This transaction is a rehearsal, so it cannot commit, be prepared, or run '
        'SET CONSTRAINTS ALL IMMEDIATE. Leave that statement out: deferred constraints are checked when the rehearsal ends.';
END
$$;

-- No row of this table ever commits.
DO $$
BEGIN
    IF to_regclass('picket.rehearsing') IS NULL THEN
        CREATE UNLOGGED TABLE picket.rehearsing ();
        CREATE CONSTRAINT TRIGGER refuse_commit AFTER INSERT ON picket.rehearsing DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION picket.refuse_commit();
        ALTER TABLE picket.rehearsing ENABLE ALWAYS TRIGGER refuse_commit;
    END IF;
END
$$;

-- Runs for every write of a rehearsal, so that no savepoint can take it back and keep the write.
CREATE OR REPLACE FUNCTION picket.forbid_commit() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO picket.rehearsing SELECT FROM pg_trigger WHERE tgrelid = 'picket.rehearsing'::regclass AND tgname = 'refuse_commit' AND tgenabled = 'A';
    IF NOT FOUND THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: forbidden: Nothing can be rehearsed here, because the trigger that stops a commit is off. '
            'Have an administrator run: ALTER TABLE picket.rehearsing ENABLE ALWAYS TRIGGER refuse_commit';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION picket.limit_rehearsal(changes bigint, bytes bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF changes > 10000 OR bytes > 16777216 THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: too_large: A rehearsal may make 10000 changes of 16 MiB in all, and this one %s. Propose the work in parts.',
            CASE WHEN changes > 10000 THEN 'makes more' ELSE 'is larger' END);
    END IF;
END
$$;

-- The rows of each rehearsal, as picket.rehearsed gave them.
CREATE TABLE IF NOT EXISTS picket.rehearsals (
    epoch         bigint PRIMARY KEY,
    executor      text NOT NULL,
    scopes        text NOT NULL, -- one on each line
    time          timestamptz NOT NULL, -- when it was kept, proposed or finished, whichever came last
    salt          uuid NOT NULL,
    rows          text NOT NULL,
    action        text,   -- the proposal that has these rows
    applied_under bigint, -- the grant with which Picket applies them
    finished      boolean NOT NULL DEFAULT false
);

-- These hold the digest of the rows that this session last rehearsed. A sequence's currval belongs to
-- the session and survives a rollback, and no worker may set it. So a worker cannot keep other rows.
DO $$
BEGIN
    FOR i IN 0..3 LOOP
        EXECUTE format('CREATE UNLOGGED SEQUENCE IF NOT EXISTS picket.proof_%s MINVALUE -9223372036854775808', i);
    END LOOP;
END
$$;
CREATE OR REPLACE FUNCTION picket.proof(epoch bigint, rows text) RETURNS TABLE (sequence regclass, part bigint) LANGUAGE plpgsql AS $$
DECLARE
    digest text := encode(sha256(int8send(epoch) || convert_to(rows, 'UTF8')), 'hex');
BEGIN
    RETURN QUERY SELECT ('picket.proof_' || i)::regclass, ('x' || substr(digest, i * 16 + 1, 16))::bit(64)::bigint FROM generate_series(0, 3) i;
END
$$;

-- The row of the presented grant, which must be usable and a rehearsal's.
CREATE OR REPLACE FUNCTION picket.rehearsal() RETURNS picket.grants LANGUAGE plpgsql AS $$
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    mine picket.grants;
BEGIN
    PERFORM picket.granted(true); -- for its locks
    SELECT g.* INTO mine FROM picket.grants g WHERE {{template "usable"}};
    IF NOT FOUND THEN
        PERFORM picket.refuse('{}', 0, true);
    ELSIF NOT starts_with(mine.scope, chr(2)) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'picket: invalid: this grant can commit, so it is no rehearsal''s; ask for one with POST /v1/rehearsals';
    END IF;
    RETURN mine;
END
$$;

-- Presents a rehearsal's grant for the rest of the transaction, which from then on cannot commit. A ROLLBACK
-- in the rehearsed SQL ends that, so this refuses a session that could then write a protected table.
CREATE OR REPLACE FUNCTION picket.rehearse(presented text) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    carried text := current_setting('picket.current_grant', true);
    marked boolean := current_setting('picket.unfenced', true) = 'on';
    -- A guard's comment has the settings of its protection.
    exempt_on text := (SELECT min(s -> 'protection' ->> 'resource') FROM pg_proc f,
        LATERAL (SELECT CASE WHEN f.pronamespace = 'picket'::regnamespace AND f.proname ~ '^guard_[0-9a-f]+$' THEN obj_description(f.oid, 'pg_proc')::jsonb END) settings (s)
        WHERE f.proname ^@ 'guard_' AND (s -> 'protection' -> 'exempt' ? session_user::text OR marked AND s -> 'protection' -> 'exempt_marked' ? session_user::text));
BEGIN
    PERFORM set_config('picket.current_grant', coalesce(presented, ''), true), set_config('picket.rehearsed_changes', '0', true);
    PERFORM picket.rehearsal();
    IF exempt_on IS NOT NULL THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: The login %I is exempt on %s, so what it ran after a ROLLBACK would commit. '
            'Rehearse as the worker''s own login%s.', session_user, exempt_on, CASE WHEN marked THEN ', or without the setting picket.unfenced' END);
    ELSIF carried <> '' AND carried <> presented THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: forbidden: This session carries another grant, so what it ran after a ROLLBACK would commit. '
            'Rehearse on a connection without it. Under picket run, the grant is in PGOPTIONS.';
    END IF;
    PERFORM picket.forbid_commit();
END
$$;

-- What a login may do to a protected table, also after SET ROLE. BYPASSRLS means that no row security binds it there.
CREATE OR REPLACE FUNCTION picket.privileges(login name, resource text) RETURNS text[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT DISTINCT held FROM picket.protections p JOIN pg_namespace n ON n.nspname = p.schema_name
        JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.table_name
        JOIN pg_roles l ON l.rolname = login AND l.rolcanlogin
        JOIN pg_roles r ON pg_has_role(l.oid, r.oid, CASE WHEN current_setting('server_version_num')::integer < 160000 THEN 'MEMBER' ELSE 'SET' END),
        LATERAL (
            SELECT format('%s (%s)', verb, a.attname) FROM pg_attribute a, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) verb
            WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND has_column_privilege(r.oid, c.oid, a.attnum, verb)
            UNION ALL SELECT 'DELETE' WHERE has_table_privilege(r.oid, c.oid, 'DELETE')
            UNION ALL SELECT 'BYPASSRLS' WHERE NOT c.relrowsecurity OR l.rolbypassrls OR l.rolsuper) privilege (held)
        WHERE p.resource = privileges.resource COLLATE "C" AND has_schema_privilege(r.oid, n.oid, 'USAGE') ORDER BY 1);
END
$$;

-- Refuses to show a login the rows of a table unless it could read them whole.
CREATE OR REPLACE FUNCTION picket.require_readable(layout jsonb, held text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    hidden text := (SELECT min(c ->> 'name') FROM jsonb_array_elements(layout -> 'columns') c
        WHERE NOT layout -> 'omitted' ? (c ->> 'name') AND format('SELECT (%s)', c ->> 'name') <> ALL (held));
BEGIN
    IF hidden IS NOT NULL THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: A rehearsal shows whole rows, and the login %I may not read the column %I of %s. '
            'Grant it SELECT there, or protect the table with --omit for that column.', session_user, hidden, layout ->> 'resource');
    ELSIF 'BYPASSRLS' <> ALL (held) THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: Row security binds the login %I on %s. Picket could not hold the rows to '
            'those policies when it applies them, so they cannot be rehearsed.', session_user, layout ->> 'resource');
    END IF;
END
$$;

-- What the rehearsal has changed so far, as JSON for the driver's type rehearsedRows.
CREATE OR REPLACE FUNCTION picket.rehearsed_rows() RETURNS text LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off SET jit = off AS $$
DECLARE
    here xid8 := pg_current_xact_id();
    mine bigint := (picket.rehearsal()).epoch;
    t record;
    held text[];
    shapes text[] := '{}';
    layouts text[] := '{}';
    privileges jsonb := '{}';
    document text;
BEGIN
    PERFORM picket.limit_rehearsal(count(*), sum(coalesce(octet_length(old_row), 0) + coalesce(octet_length(new_row), 0)))
    FROM picket.changes WHERE xid = here AND epoch = mine;
    FOR t IN SELECT c.shape, coalesce(s.layout, c.shape) AS layout, c.secret FROM (
        SELECT shape, min(omitted[1]) FILTER (WHERE new_row IS NOT NULL) AS secret FROM picket.changes WHERE xid = here AND epoch = mine GROUP BY shape
    ) c LEFT JOIN picket.shapes s USING (shape) LOOP
        IF t.secret IS NOT NULL THEN
            RAISE SQLSTATE 'PK403' USING MESSAGE = format('picket: forbidden: The rehearsal sets the column %I of %s, which the record omits. '
                'Nobody could see or apply that value, so it cannot be proposed.', t.secret, t.layout::jsonb ->> 'resource');
        END IF;
        held := picket.privileges(session_user, t.layout::jsonb ->> 'resource');
        PERFORM picket.require_readable(t.layout::jsonb, held);
        shapes := shapes || t.shape;
        layouts := layouts || t.layout;
        privileges := privileges || jsonb_build_object(t.layout::jsonb ->> 'resource', held);
    END LOOP;
    -- A transaction locks each table that it writes, and each sequence that it draws from.
    WITH written AS MATERIALIZED (
        SELECT DISTINCT c.oid::regclass::text AS name, c.relkind = 'S' AS is_sequence FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
        WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.mode NOT IN ('AccessShareLock', 'RowShareLock')
            AND c.relkind IN ('r', 'p', 'f', 'm', 'S') AND c.relpersistence <> 't' AND c.relnamespace NOT IN ('picket'::regnamespace, 'pg_catalog'::regnamespace)
            AND NOT EXISTS (SELECT FROM picket.recorded r
                WHERE r.resource = c.oid::regclass::text COLLATE "C" OR r.resource IN (SELECT pg_partition_ancestors(c.oid)::text COLLATE "C"))
    )
    SELECT json_build_object('login', session_user, 'layouts', layouts, 'privileges', privileges,
        'unshown', ARRAY(SELECT name FROM written WHERE NOT is_sequence ORDER BY 1), 'sequences', ARRAY(SELECT name FROM written WHERE is_sequence ORDER BY 1),
        'changes', ARRAY(SELECT to_json(one) FROM picket.changes c, LATERAL (SELECT array_position(shapes, c.shape COLLATE "default") - 1 AS layout, c.nested,
                coalesce(c.new_scope, c.old_scope) AS scope, c.old_row AS old, c.new_row AS new) one
            WHERE c.xid = here AND c.epoch = mine ORDER BY c.id)) INTO document;
    PERFORM picket.limit_rehearsal(0, octet_length(document));
    PERFORM setval(sequence, part) FROM picket.proof(mine, document);
    RETURN document;
END
$$;

-- Ends the work of a rehearsal as a commit would, by running the user's deferred constraints and triggers,
-- and returns its rows. Those triggers must have the caller's rights and search_path, so this keeps both.
CREATE OR REPLACE FUNCTION picket.rehearsed() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    deferred text := (SELECT pg_catalog.string_agg(DISTINCT pg_catalog.format('%I.%I', n.nspname, k.conname), ', ')
        FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_namespace n ON n.oid = k.connamespace
        WHERE k.condeferrable AND n.nspname <> 'picket' AND NOT pg_catalog.pg_is_other_temp_schema(n.oid) AND pg_catalog.has_schema_privilege(n.oid, 'USAGE'));
BEGIN
    IF deferred IS NOT NULL THEN
        EXECUTE 'SET CONSTRAINTS ' || deferred || ' IMMEDIATE';
    END IF;
    RETURN picket.rehearsed_rows();
END
$$;

-- Stores what picket.rehearsed has just returned in this session. A worker's latest 32 rehearsals
-- that nobody has proposed are kept, as far as they fit in 64 MiB.
CREATE OR REPLACE FUNCTION picket.keep_rehearsed(presented text, rows text) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mine picket.grants;
    genuine boolean;
BEGIN
    PERFORM set_config('picket.current_grant', coalesce(presented, ''), true);
    mine := picket.rehearsal();
    BEGIN
        genuine := (SELECT bool_and(currval(sequence) = part) FROM picket.proof(mine.epoch, rows));
    EXCEPTION WHEN object_not_in_prerequisite_state THEN -- this session has rehearsed nothing
    END;
    IF genuine IS NOT TRUE THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: request_mismatch: These are not the rows that this session last rehearsed under this grant. '
            'Pass the text exactly as picket.rehearsed returned it.';
    END IF;
    INSERT INTO picket.rehearsals (epoch, executor, scopes, time, salt, rows)
    VALUES (mine.epoch, mine.executor, replace(mine.scope, chr(2), ''), clock_timestamp(), gen_random_uuid(), keep_rehearsed.rows) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE SQLSTATE 'PK403' USING MESSAGE = 'picket: key_reused: This grant has kept its rows already. Each rehearsal needs a grant of its own.';
    END IF;
    DELETE FROM picket.rehearsals WHERE action IS NULL AND epoch IN (SELECT epoch FROM (
        SELECT r.epoch, count(*) OVER w AS place, sum(octet_length(r.rows)) OVER w AS bytes FROM picket.rehearsals r
        WHERE r.executor = mine.executor AND r.action IS NULL WINDOW w AS (ORDER BY r.time DESC)) latest WHERE place > 32 OR bytes > 67108864);
END
$$;
