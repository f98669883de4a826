-- An undo's temporary tables and functions, in the session of the apply login.
--
-- A row is an array with the text of each of the table's present columns, or NULL if there is no
-- row. A slot is a table and a key, so a change of key empties one slot and fills another.

-- Each array has positions in a row. Ignored and derived (generated) columns make no conflict.
CREATE TEMP TABLE picket_tables (tbl integer PRIMARY KEY, ignored integer[], derived integer[], scoping integer[]);

-- The changes to take back, in the order of n, and after them the undo's own.
CREATE TEMP TABLE picket_changes (
    n bigint, id bigint, txn bigint, epoch bigint, tbl integer, slot uuid,
    op text, -- NULL in the second slot of a change of key
    nested boolean, old text[], new text[], old_sum uuid, new_sum uuid,
    outside boolean, -- not selected, but in a transaction that is
    problem text     -- why it cannot be taken back; in a second slot, why not by a delete and an insert
);

-- Slots that count as one: see undo_rekeyed.sql.
CREATE TEMP TABLE picket_aliases (slot uuid PRIMARY KEY, alias uuid);

-- What each slot holds now, and where that row was when the undo began.
CREATE TEMP TABLE picket_now (slot uuid PRIMARY KEY, tbl integer, fields text[], rel oid, tid tid);
-- What slots are to hold in the end, and what the next statement is to make of them.
CREATE TEMP TABLE picket_plan (slot uuid, tbl integer, n bigint, now text[], goal text[], changed integer[]);
CREATE TEMP TABLE picket_step (LIKE picket_plan);
CREATE INDEX ON pg_temp.picket_plan (slot);

CREATE TEMP TABLE picket_conflicts (
    n bigint GENERATED ALWAYS AS IDENTITY, txn bigint, slot uuid, tbl integer, detail text,
    fields text[], now text[], columns integer[], UNIQUE (txn, slot)
);
CREATE TEMP TABLE picket_skipped (txn bigint PRIMARY KEY, needed_by bigint);

-- Gives a column's text as a guard does, where that depends on the search path.
CREATE FUNCTION pg_temp.picket_text(value anyelement) RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
AS $$ SELECT format('%s', value) $$;

-- The positions at which two rows differ, leaving some out.
CREATE FUNCTION pg_temp.picket_differ(a text[], b text[], apart integer[]) RETURNS integer[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    positions integer[] := '{}';
BEGIN
    FOR i IN 1..coalesce(cardinality(a), cardinality(b), 0) LOOP
        IF a[i] IS DISTINCT FROM b[i] AND i <> ALL (apart) THEN
            positions := positions || i;
        END IF;
    END LOOP;
    RETURN positions;
END
$$;

-- What each transaction did to each slot, on the whole, with the changes from low to high. Users'
-- triggers put changes into the record out of order, so this does not trust the order: a version
-- of the row that was both written and replaced cancels out, which leaves the first and the last.
-- If more is left the move is torn, because something that is not among these changes came between.
CREATE FUNCTION pg_temp.picket_moves(low bigint, high bigint, with_nested boolean)
RETURNS TABLE (txn bigint, slot uuid, tbl integer, n bigint, old text[], new text[], torn boolean) LANGUAGE sql STABLE AS $$
    SELECT m.txn, m.slot, m.tbl, coalesce(m.last, m.first), a.old, b.new, m.torn FROM (
        SELECT txn, slot, tbl, min(replaced) FILTER (WHERE net < 0) AS first, max(written) FILTER (WHERE net > 0) AS last,
            sum(greatest(net, 0)) > 1 OR sum(least(net, 0)) < -1 AS torn
        FROM (
            SELECT c.txn, c.slot, c.tbl, sum(v.sign) AS net, min(c.n) FILTER (WHERE v.sign < 0) AS replaced, max(c.n) FILTER (WHERE v.sign > 0) AS written
            FROM pg_temp.picket_changes c, LATERAL (VALUES (c.old_sum, -1), (c.new_sum, 1)) v (sum, sign)
            WHERE c.n BETWEEN low AND high AND v.sum IS NOT NULL AND NOT c.outside AND (with_nested OR NOT c.nested)
                AND NOT EXISTS (SELECT FROM pg_temp.picket_skipped s WHERE s.txn = c.txn)
            GROUP BY c.txn, c.slot, c.tbl, v.sum
        ) versions WHERE net <> 0 GROUP BY txn, slot, tbl
    ) m
    LEFT JOIN pg_temp.picket_changes a ON a.n = m.first AND a.n BETWEEN low AND high
    LEFT JOIN pg_temp.picket_changes b ON b.n = m.last AND b.n BETWEEN low AND high
$$;

-- Starts from what each slot holds now, and takes its moves back, newest first. When checking, it
-- notes each move whose result is not there any more, which finds writes between two moves too.
CREATE FUNCTION pg_temp.picket_rewind(low bigint, high bigint, with_nested boolean, checking boolean)
RETURNS SETOF pg_temp.picket_plan LANGUAGE plpgsql SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    m record;
    p pg_temp.picket_plan;
    goal text[];
    clashes integer[];
    why text;
    i integer;
BEGIN
    FOR m IN SELECT mv.*, s.fields, t.ignored, t.derived, t.scoping, t.ignored || t.derived AS loose,
            lag(mv.txn) OVER w IS NULL AS newest, lead(mv.txn) OVER w IS NULL AS oldest
        FROM pg_temp.picket_moves(low, high, with_nested) mv JOIN pg_temp.picket_now s USING (slot) JOIN pg_temp.picket_tables t ON t.tbl = mv.tbl
        WINDOW w AS (PARTITION BY mv.slot ORDER BY mv.txn DESC)
    LOOP
        IF m.newest THEN
            goal := m.fields;
        END IF;
        IF checking THEN
            clashes := '{}';
            why := CASE
                WHEN m.torn THEN 'something that is not selected changed the row in the middle of this transaction'
                WHEN m.new IS NULL AND goal IS NOT NULL THEN 'the worker deleted this row, and someone has since made one with the same key'
                WHEN m.new IS NOT NULL AND goal IS NULL THEN 'someone has since deleted this row, or changed its key' END;
            IF why IS NULL AND goal <> m.new THEN
                clashes := pg_temp.picket_differ(goal, m.new, m.loose);
                IF m.old IS NOT NULL THEN
                    clashes := ARRAY(SELECT c FROM unnest(clashes) c WHERE m.old[c] IS DISTINCT FROM m.new[c] OR c = ANY (m.scoping));
                END IF;
                IF clashes && m.scoping THEN -- its values may not be this reader's to see
                    why := 'someone has since moved this row to another scope';
                    clashes := '{}';
                ELSIF clashes <> '{}' THEN
                    why := CASE WHEN m.old IS NULL THEN 'the worker made this row, and someone has since changed it' ELSE 'someone has since changed what the worker wrote' END;
                END IF;
            END IF;
            IF why IS NOT NULL THEN
                INSERT INTO pg_temp.picket_conflicts (txn, slot, tbl, detail, fields, now, columns)
                VALUES (m.txn, m.slot, m.tbl, why, coalesce(m.new, m.old), goal, clashes) ON CONFLICT DO NOTHING;
            END IF;
        END IF;

        IF m.old IS NULL OR m.new IS NULL OR NOT with_nested AND goal = m.new THEN
            goal := m.old;
        ELSIF goal IS NOT NULL THEN
            -- An ignored column is put back only if nobody has changed it since, and no trigger may be keeping it.
            FOREACH i IN ARRAY pg_temp.picket_differ(m.old, m.new, '{}') LOOP
                IF i <> ALL (m.ignored) OR NOT with_nested AND goal[i] IS NOT DISTINCT FROM m.new[i] THEN
                    goal[i] := m.old[i];
                END IF;
            END LOOP;
        END IF;
        IF m.oldest AND goal IS DISTINCT FROM m.fields THEN
            p := ROW(m.slot, m.tbl, m.n, m.fields, goal, pg_temp.picket_differ(m.fields, goal, m.derived));
            RETURN NEXT p;
        END IF;
    END LOOP;
END
$$;
