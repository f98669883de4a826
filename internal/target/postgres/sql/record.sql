-- The record of changes. It is safe to run this file again.

-- The tables that keep a record, each since the change with the id in since.
CREATE TABLE IF NOT EXISTS picket.recorded (
    resource text COLLATE "C" PRIMARY KEY,
    since    bigint NOT NULL,
    scoping  name[] NOT NULL, -- the columns that decide a row's scope
    ignored  name[] NOT NULL,
    omitted  name[] NOT NULL
);

-- A guard adds one row here for each row that a grant changes, and does nothing else for the record.
CREATE SEQUENCE IF NOT EXISTS picket.change_id;
CREATE TABLE IF NOT EXISTS picket.changes (
    xid       xid8 NOT NULL,
    id        bigint NOT NULL,
    epoch     bigint NOT NULL,
    time      timestamptz NOT NULL,
    nested    boolean NOT NULL, -- one of the user's triggers made it
    orphan    boolean NOT NULL, -- its parent had gone, so old_scope is wider than the row's
    executor  text NOT NULL,
    shape     text COLLATE "C" NOT NULL, -- see picket.shape
    old_scope text COLLATE "C",
    new_scope text COLLATE "C",
    old_row   text,
    new_row   text,
    omitted   text[], -- the omitted columns that changed
    PRIMARY KEY (xid, id)
);

CREATE TABLE IF NOT EXISTS picket.shapes (shape text COLLATE "C" PRIMARY KEY, layout text NOT NULL);

-- What one grant changed in one transaction. Picket adds these rows after the commit, so their
-- numbers only grow, and a reader that follows them misses none. Changes' ids would not do for
-- that, since transactions commit in another order than they draw them.
CREATE TABLE IF NOT EXISTS picket.transactions (
    number     bigint PRIMARY KEY,
    xid        xid8 NOT NULL,
    epoch      bigint NOT NULL,
    first_id   bigint NOT NULL,
    last_id    bigint NOT NULL,
    changes    bigint NOT NULL,
    total      bigint NOT NULL, -- of changes, up to and including these
    time       timestamptz NOT NULL,
    salt       uuid NOT NULL,
    digest     bytea NOT NULL,
    nested     boolean NOT NULL, -- these two say whether any of its changes is so
    orphan     boolean NOT NULL,
    executor   text NOT NULL,
    low_scope  text COLLATE "C" NOT NULL, -- the least and greatest of its rows' scopes, each with a final slash
    high_scope text COLLATE "C" NOT NULL,
    UNIQUE (xid, last_id)
);
DO $$
BEGIN
    IF to_regclass('picket.transactions_epoch') IS NULL THEN -- IF NOT EXISTS would lock the table first
        CREATE INDEX transactions_epoch ON picket.transactions (epoch, number);
    END IF;
END
$$;

-- Every transaction that the snapshot seen shows has a number. A dump changes the row's xmin,
-- and the snapshot then means nothing. The evidence has the transactions up to collected.
CREATE TABLE IF NOT EXISTS picket.numbering (
    one       boolean PRIMARY KEY DEFAULT true CHECK (one),
    stamp     xid NOT NULL,
    seen      pg_snapshot NOT NULL,
    last      bigint NOT NULL,
    collected bigint NOT NULL
);

-- The grants under which Picket undoes, and the changes that each took back.
CREATE TABLE IF NOT EXISTS picket.undos (epoch bigint PRIMARY KEY);
CREATE TABLE IF NOT EXISTS picket.undone (change bigint PRIMARY KEY, epoch bigint NOT NULL);

CREATE OR REPLACE FUNCTION picket.row_key(rel oid) RETURNS name[] LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN {{template "row key" "rel"}};
END
$$;

-- The table that a guard protects. This raises serialization_failure if the table was altered after the
-- transaction's snapshot, in which the catalogs would then show columns that its rows no longer have.
CREATE OR REPLACE FUNCTION picket.guarded_table(guard regproc) RETURNS oid LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rel oid := (SELECT t.tgrelid FROM pg_depend d JOIN pg_trigger t ON t.oid = d.objid
        WHERE d.refclassid = 'pg_proc'::regclass AND d.refobjid = guard AND d.classid = 'pg_trigger'::regclass AND t.tgparentid = 0 ORDER BY t.oid LIMIT 1);
    mine xid8 := pg_current_xact_id();
BEGIN
    IF current_setting('transaction_isolation') = 'read committed' AND rel IS NOT NULL THEN
        RETURN rel;
    ELSIF rel IS NULL OR EXISTS (
        SELECT FROM (SELECT xmax FROM pg_class WHERE oid = rel UNION ALL SELECT xmax FROM pg_attribute WHERE attrelid = rel) entry (replaced),
            LATERAL (SELECT (mine::text::bigint + age(mine::xid) - age(replaced))::text::xid8) theirs (id)
        WHERE CASE WHEN replaced <> '0'::xid THEN NOT pg_visible_in_snapshot(id, pg_current_snapshot()) AND pg_xact_status(id) = 'committed' END
    ) THEN
        RAISE serialization_failure USING MESSAGE = 'picket: the table was altered after this transaction began; retry the transaction';
    END IF;
    RETURN rel;
END
$$;

-- What a row's text means: the columns of rel, which is the protected table root or a partition of it.
CREATE OR REPLACE FUNCTION picket.layout(resource text, omitted name[], root oid, rel oid) RETURNS text LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
    RETURN (SELECT jsonb_build_object('resource', resource, 'table', root::bigint, 'key', picket.row_key(root), 'omitted', omitted,
            'columns', jsonb_agg(jsonb_build_object('name', a.attname, 'number', r.attnum, 'type', format_type(a.atttypid, a.atttypmod))
                || CASE a.attgenerated WHEN 'v' THEN '{"virtual": true}'::jsonb ELSE '{}' END ORDER BY a.attnum))
        FROM pg_attribute a LEFT JOIN pg_attribute r ON r.attrelid = root AND r.attname = a.attname
        WHERE a.attrelid = rel AND a.attnum > 0 AND NOT a.attisdropped)::text;
END
$$;

CREATE OR REPLACE FUNCTION picket.shape_name(layout text) RETURNS text LANGUAGE sql STABLE
RETURN left(encode(sha256(convert_to(layout, 'UTF8')), 'base64'), 12);

-- A layout's name in picket.shapes, or the layout itself until Picket has listed it there.
-- A writer cannot list it, because it might roll back and keep the name in its plan.
CREATE OR REPLACE FUNCTION picket.shape(resource text, omitted name[], root oid, rel oid) RETURNS text LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    whole text := picket.layout(resource, omitted, root, rel);
BEGIN
    RETURN coalesce((SELECT s.shape FROM picket.shapes s WHERE s.shape = picket.shape_name(whole) AND s.layout = whole), whole);
END
$$;

-- Which settings the text of a table's rows depends on: 'none', those for 'dates', or 'any'.
CREATE OR REPLACE FUNCTION picket.settings_needed(rel oid) RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT CASE WHEN bool_and(plain) THEN 'none' WHEN bool_and(plain OR dated) THEN 'dates' ELSE 'any' END
        FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid, LATERAL (SELECT
            t.typtype = 'e' OR ARRAY[t.oid, t.typelem, t.typbasetype] && '{bool,int2,int4,int8,numeric,text,varchar,bpchar,uuid,json,jsonb,inet,tsvector}'::regtype[]::oid[],
            ARRAY[t.oid, t.typelem, t.typbasetype] && '{date,time,timestamp,timestamptz}'::regtype[]::oid[]) kind (plain, dated)
        WHERE a.attrelid = rel AND a.attnum > 0 AND NOT a.attisdropped);
END
$$;

-- These give a row's text whatever the writer's settings. A cast could run the table owner's code with Picket's rights.
CREATE OR REPLACE FUNCTION picket.dated_text(r record) RETURNS text LANGUAGE plpgsql STABLE STRICT
SET DateStyle = 'ISO, YMD' SET TimeZone = 'UTC' AS $$
BEGIN
    RETURN textin(record_out(r));
END
$$;
CREATE OR REPLACE FUNCTION picket.pinned_text(r record) RETURNS text LANGUAGE plpgsql STABLE STRICT
SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC' SET extra_float_digits = 1
SET bytea_output = 'hex' SET lc_monetary = 'C' SET quote_all_identifiers = off AS $$
BEGIN
    RETURN textin(record_out(r));
END
$$;

-- The planned_ functions read the catalogs, and yet are declared IMMUTABLE. So PostgreSQL calls them when
-- it plans a guard's INSERT, and not for each row. That plan has the table's OID as a constant, for
-- which PostgreSQL makes it again whenever the table is altered. Only guards may call them.
CREATE OR REPLACE FUNCTION picket.planned_table(guard regproc) RETURNS oid LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN picket.guarded_table(guard);
END
$$;
CREATE OR REPLACE FUNCTION picket.planned_shape(resource text, omitted name[], root oid) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN picket.shape(resource, omitted, root, root);
END
$$;
CREATE OR REPLACE FUNCTION picket.planned_settings(root oid) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN picket.settings_needed(root);
END
$$;
-- The newest partitions that have their columns in the table's order. The rows of any other cost a call of picket.shape.
CREATE OR REPLACE FUNCTION picket.planned_partitions(root oid) RETURNS oid[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN ARRAY(SELECT child FROM (SELECT child FROM picket.partitions(root) child ORDER BY child DESC LIMIT 128) newest
        WHERE ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = child AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
            = ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = root AND attnum > 0 AND NOT attisdropped ORDER BY attnum));
END
$$;

-- The epoch of the presented grant, which must be usable, and one under which Picket undoes or applies proposed rows.
CREATE OR REPLACE FUNCTION picket.undoing() RETURNS bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    presented text := current_setting('picket.current_grant', true);
BEGIN
    PERFORM picket.enter(presented);
    IF NOT EXISTS (SELECT FROM picket.undos WHERE epoch = picket.epoch_of(presented))
        AND NOT EXISTS (SELECT FROM picket.rehearsals WHERE applied_under = picket.epoch_of(presented)) THEN
        RAISE insufficient_privilege USING MESSAGE = 'picket: only the grant of an undo may do this';
    END IF;
    RETURN picket.epoch_of(presented);
END
$$;

-- A page of what an undo has changed in this transaction, with which it checks its own work.
CREATE OR REPLACE FUNCTION picket.own_changes(after bigint, max_rows integer, max_bytes integer)
RETURNS TABLE (id bigint, layout text, old_row text, new_row text, omitted text[]) LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    mine bigint := picket.undoing();
    here xid8 := pg_current_xact_id();
BEGIN
    RETURN QUERY SELECT c.id, coalesce(s.layout, c.shape), c.old_row, c.new_row, c.omitted FROM (
        SELECT *, sum(coalesce(octet_length(p.old_row), 0) + coalesce(octet_length(p.new_row), 0)) OVER (ORDER BY p.id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes
        FROM picket.changes p WHERE p.xid = here AND p.id > after AND p.epoch = mine ORDER BY p.id LIMIT max_rows
    ) c LEFT JOIN picket.shapes s USING (shape) WHERE coalesce(c.bytes, 0) < max_bytes ORDER BY c.id;
END
$$;

-- Notes, in an undo's own transaction, the changes that it took back. Redone are earlier undos. If
-- nothing of one is left in effect, the changes that it had taken back count as made again.
CREATE OR REPLACE FUNCTION picket.mark_undone(changes bigint[], redone bigint[]) RETURNS void LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mine bigint := picket.undoing();
    earlier bigint;
BEGIN
    INSERT INTO picket.undone SELECT unnest(changes), mine;
    FOR earlier IN SELECT epoch FROM picket.undos WHERE epoch = ANY (redone) LOOP
        DELETE FROM picket.undone WHERE epoch = earlier AND NOT EXISTS (
            SELECT FROM picket.transactions t JOIN picket.changes c ON c.xid = t.xid AND c.epoch = t.epoch
            WHERE t.epoch = earlier AND NOT EXISTS (SELECT FROM picket.undone u WHERE u.change = c.id));
    END LOOP;
END
$$;
