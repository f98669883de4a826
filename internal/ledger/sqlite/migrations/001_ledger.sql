-- +goose Up

-- One row. The state is live, arriving or moved.
CREATE TABLE residence (state TEXT NOT NULL, move TEXT NOT NULL, peer TEXT NOT NULL) STRICT;
INSERT INTO residence VALUES ('live', '', '');

CREATE TABLE records (
    kind  TEXT NOT NULL,
    key   TEXT NOT NULL,
    value BLOB NOT NULL,
    ended INTEGER,
    UNIQUE (kind, key)
) STRICT;
CREATE INDEX records_ended ON records (ended) WHERE ended IS NOT NULL;

CREATE TABLE events (
    seq    INTEGER PRIMARY KEY,
    time   INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    scope  TEXT NOT NULL,
    actor  TEXT NOT NULL,
    hashes BLOB NOT NULL,
    body   BLOB
) STRICT;
CREATE INDEX events_scope ON events (scope);

CREATE TABLE revisions (
    path          TEXT NOT NULL,
    revision      INTEGER NOT NULL,
    time          INTEGER NOT NULL,
    epoch         INTEGER NOT NULL,
    fencing_token INTEGER NOT NULL,
    executor      TEXT NOT NULL,
    seq           INTEGER NOT NULL,
    deleted       INTEGER NOT NULL,
    body          BLOB,
    UNIQUE (path, revision)
) STRICT;
CREATE INDEX revisions_time ON revisions (time);

CREATE TABLE receipts (
    path           TEXT NOT NULL,
    key            TEXT NOT NULL,
    time           INTEGER NOT NULL,
    epoch          INTEGER NOT NULL,
    revision       INTEGER NOT NULL,
    executor       TEXT NOT NULL,
    target         TEXT NOT NULL,
    action         TEXT NOT NULL,
    request_digest TEXT NOT NULL,
    UNIQUE (key, path) -- key first: keys that rise with time then share a page
) STRICT;
CREATE INDEX receipts_time ON receipts (time);
