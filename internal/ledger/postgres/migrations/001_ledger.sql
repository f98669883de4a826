-- +goose Up

-- Text is bytea, so that it sorts and compares byte for byte, and no byte that
-- a client sends can fail a commit. Read it with convert_from(column, 'UTF8').

-- One row. Commits lock it FOR KEY SHARE, which stops a change of term or
-- session but not a renewal.
CREATE TABLE lease (
    term    bigint NOT NULL,
    holder  bigint NOT NULL,
    session bigint NOT NULL,
    expires timestamptz NOT NULL,
    UNIQUE (term, holder, session)
);
INSERT INTO lease VALUES (0, 0, 0, '-infinity');

-- +goose StatementBegin
CREATE FUNCTION check_term(bigint, bigint, bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM lease WHERE term = $1 AND holder = $2 AND session = $3 FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE 'term % has ended', $1 USING ERRCODE = 'PKL01';
    END IF;
END $$;
-- +goose StatementEnd

-- One row. The state is live, arriving or moved.
CREATE TABLE residence (state bytea NOT NULL, move bytea NOT NULL, peer bytea NOT NULL);
INSERT INTO residence VALUES ('live', '', '');

CREATE TABLE records (
    kind  bytea,
    key   bytea,
    value bytea NOT NULL,
    ended bigint,
    PRIMARY KEY (kind, key)
);
CREATE INDEX records_ended ON records (ended) WHERE ended IS NOT NULL;

CREATE TABLE events (
    seq    bigint PRIMARY KEY,
    time   bigint NOT NULL,
    kind   bytea NOT NULL,
    scope  bytea NOT NULL,
    actor  bytea NOT NULL,
    hashes bytea NOT NULL,
    body   bytea
);
CREATE INDEX events_scope ON events (scope, seq);

CREATE TABLE revisions (
    path          bytea,
    revision      bigint,
    time          bigint NOT NULL,
    epoch         bigint NOT NULL,
    fencing_token bigint NOT NULL,
    executor      bytea NOT NULL,
    seq           bigint NOT NULL,
    deleted       bigint NOT NULL,
    body          bytea,
    PRIMARY KEY (path, revision)
);
CREATE INDEX revisions_time ON revisions (time);

CREATE TABLE receipts (
    path           bytea,
    key            bytea,
    time           bigint NOT NULL,
    epoch          bigint NOT NULL,
    revision       bigint NOT NULL,
    executor       bytea NOT NULL,
    target         bytea NOT NULL,
    action         bytea NOT NULL,
    request_digest bytea NOT NULL,
    PRIMARY KEY (key, path)
);
CREATE INDEX receipts_time ON receipts (time);
