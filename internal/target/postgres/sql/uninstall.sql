-- Only the guards are dropped with CASCADE, which takes their triggers. Anything
-- of the user's that depends on the fence, or lies in its schema, stops this.
DO $$
DECLARE
    object text;
BEGIN
    FOR object IN SELECT oid::regprocedure FROM pg_proc WHERE pronamespace = 'picket'::regnamespace AND proname ~ '^guard_[0-9a-f]{24}(_begin|_bulk)?$' LOOP
        EXECUTE format('DROP FUNCTION %s CASCADE', object);
    END LOOP;
    DROP VIEW IF EXISTS picket.writers, picket.admitted;
    DROP TABLE IF EXISTS picket.rehearsing, picket.rehearsals;
    DROP FUNCTION IF EXISTS picket.refuse_commit, picket.forbid_commit, picket.limit_rehearsal, picket.proof, picket.rehearsal, picket.rehearse,
        picket.privileges, picket.require_readable, picket.rehearsed_rows, picket.rehearsed, picket.keep_rehearsed;
    DROP FUNCTION IF EXISTS picket.enter, picket.granted, picket.granted_scopes, picket.reject, picket.require_fresh_snapshot, picket.diagnose, picket.note,
        picket.lock_key, picket.secret_hash, picket.epoch_of, picket.covers, picket.segment, picket.escape, picket.database_id,
        picket.fault, picket.partitions, picket.fingerprint, picket.column_kinds, picket.report, picket.rejections,
        picket.terminate, picket.await, picket.sweep, picket.seal, picket.install, picket.boot, picket.generation,
        picket.lock_grant, picket.hand_over, picket.noted_scope, picket.turn_away, picket.spent_of, picket.spend, picket.prefixes,
        picket.known_part, picket.within, picket.covers_orphan, picket.explain, picket.refuse, picket.allows, picket.parent_fault,
        picket.row_key, picket.guarded_table, picket.layout, picket.shape_name, picket.shape, picket.settings_needed, picket.dated_text, picket.pinned_text,
        picket.planned_start, picket.planned_database, picket.planned_table, picket.planned_shape, picket.planned_settings, picket.planned_partitions, picket.undoing, picket.own_changes, picket.mark_undone;
    DROP TABLE IF EXISTS picket.state, picket.admission, picket.grants, picket.holds, picket.held_grants, picket.receipts, picket.protections,
        picket.parents, picket.budgets, picket.spent, picket.recorded, picket.changes, picket.shapes, picket.transactions, picket.numbering, picket.undos, picket.undone;
    FOR object IN SELECT oid::regclass FROM pg_class
        WHERE relnamespace = 'picket'::regnamespace AND relkind = 'S' AND relname ~ '^(generation|change_id|proof_[0-3]|ring_(head|(what|who|count|scope)_[0-9]+))$' LOOP
        EXECUTE format('DROP SEQUENCE %s', object);
    END LOOP;
    DROP SCHEMA picket;
END
$$;
