-- Opens grants under the current admission. $1: their entries, as JSON.
INSERT INTO picket.grants (epoch, stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login)
SELECT e.epoch, pg_current_xact_id()::xid, a.started, a.database, CASE WHEN e.also IS NULL THEN a.generation ELSE -a.generation END, false,
    decode(e.secret_hash, 'hex'), coalesce(e.not_after, 'infinity'), array_to_string(e.scope || e.also, chr(10)), e.executor, e.login
FROM picket.admission a, jsonb_to_recordset($1::jsonb) e(epoch bigint, secret_hash text, not_after timestamptz, scope text, also text[], executor text, login text)
ON CONFLICT (epoch) DO UPDATE SET (stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login) = (excluded.stamp,
    excluded.started, excluded.database, excluded.generation, false, excluded.secret_hash, excluded.not_after, excluded.scope, excluded.executor, excluded.login)
