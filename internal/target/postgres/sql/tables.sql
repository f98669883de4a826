-- Picket's fence, format 4. Every function either fixes its search_path, is bound when
-- created (RETURN), has only its caller's rights, or can be called only by one that fixes it.

CREATE TABLE picket.state (
    one           boolean PRIMARY KEY DEFAULT true CHECK (one),
    version       integer NOT NULL,
    ledger        text    NOT NULL DEFAULT '',
    name          text    NOT NULL DEFAULT '',
    epoch         bigint  NOT NULL DEFAULT 0,
    hash          text    NOT NULL DEFAULT '',
    nonce         uuid    NOT NULL DEFAULT gen_random_uuid(),
    closed_reason text -- set by a seal that only an operator lifts
);
INSERT INTO picket.state (version) VALUES (4);

-- A random number that a crash, a base backup and a promotion all erase.
CREATE UNLOGGED SEQUENCE picket.generation;

-- The fence is sealed unless this table has a row that was written here, since
-- the server started. A dump changes xmin, a cold copy the start time, a clone
-- the database, and a crash the generation.
CREATE TABLE picket.admission (
    one        boolean PRIMARY KEY DEFAULT true CHECK (one),
    stamp      xid NOT NULL,
    started    timestamptz NOT NULL,
    database   text COLLATE "C" NOT NULL,
    generation bigint NOT NULL
);

-- The database's OID, read from a path because that needs no catalog scan.
CREATE FUNCTION picket.database_id() RETURNS text LANGUAGE sql STABLE
RETURN split_part(pg_relation_filepath('picket.admission'::regclass), '/', -2);

CREATE VIEW picket.admitted AS
SELECT started, database, generation FROM picket.admission
WHERE xmin = stamp AND started = pg_postmaster_start_time() AND database = picket.database_id()
    AND generation = pg_sequence_last_value('picket.generation');

-- A closed grant keeps its row until every write under it has ended. Each row
-- repeats the admission, so that a writer reads one row and no restore revives it.
--
-- A grant with several scopes has one on each line of scope, here and in held_grants. Such a grant,
-- one with a budget and a rehearsal's have their generation negated. That sends them down the guards' longer
-- path, and makes format 1's functions, which a transaction may still run after an upgrade, refuse them.
CREATE TABLE picket.grants (
    epoch       bigint PRIMARY KEY,
    stamp       xid NOT NULL,
    started     timestamptz,
    database    text COLLATE "C",
    generation  bigint,
    closed      boolean NOT NULL,
    secret_hash bytea NOT NULL,
    not_after   timestamptz NOT NULL,
    scope       text COLLATE "C" NOT NULL,
    prefix      text COLLATE "C" GENERATED ALWAYS AS (CASE scope WHEN '/' THEN '' ELSE scope || '/' END) STORED,
    executor    text NOT NULL,
    login       text COLLATE "C"
);

-- Holds, and the grants that they ended, only choose the rejection code.
CREATE TABLE picket.holds (scope text COLLATE "C" PRIMARY KEY);
CREATE TABLE picket.held_grants (epoch bigint PRIMARY KEY, scope text COLLATE "C" NOT NULL);

CREATE TABLE picket.receipts (
    scope    text COLLATE "C",
    key      text COLLATE "C",
    epoch    bigint NOT NULL,
    executor text NOT NULL,
    time     timestamptz NOT NULL,
    PRIMARY KEY (scope, key)
);

-- What each protection looked like when it was installed.
CREATE TABLE picket.protections (
    resource    text COLLATE "C" PRIMARY KEY,
    digest      text NOT NULL,
    schema_name name NOT NULL,
    table_name  name NOT NULL,
    columns     name[] NOT NULL,
    kinds       text[] NOT NULL,
    fingerprint bytea NOT NULL
);

-- A rejection rolls its transaction back, and only sequences survive that. They
-- hold a count for each kind of rejection, and a ring with the last 32. A crash
-- resets them along with the generation.
CREATE UNLOGGED SEQUENCE picket.ring_head;
DO $$
BEGIN
    FOR i IN 0..31 LOOP
        EXECUTE format('CREATE UNLOGGED SEQUENCE picket.ring_what_%s MINVALUE 0', i);
        EXECUTE format('CREATE UNLOGGED SEQUENCE picket.ring_who_%s MINVALUE 0', i);
    END LOOP;
    FOR i IN 0..15 LOOP
        EXECUTE format('CREATE UNLOGGED SEQUENCE picket.ring_count_%s', i);
    END LOOP;
END
$$;

-- The top bits keep these keys apart from the application's advisory locks.
CREATE FUNCTION picket.lock_key(epoch bigint) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN x'5040000000000000'::bigint | epoch;

-- The closed grants that remain, and who is using each. A prepared transaction has no pid.
CREATE VIEW picket.writers AS
SELECT g.epoch, g.scope, l.pid, l.virtualtransaction AS transaction
FROM picket.grants g LEFT JOIN pg_locks l
    ON l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND l.database = picket.database_id()::oid
    AND l.pid IS DISTINCT FROM pg_backend_pid() AND ((l.classid::bigint << 32) | l.objid::bigint) = picket.lock_key(g.epoch)
WHERE g.closed;
