-- +goose Up

-- Commits whose rows may not be in their tables yet. journal.go has the format.
CREATE TABLE journal (id INTEGER PRIMARY KEY, changes BLOB NOT NULL) STRICT;
