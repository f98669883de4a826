{{/* Pieces of SQL that several functions share. They are pasted in, because a call would cost time on every write. */}}

{{/* Whether the row g of picket.grants lets this session write. Any role can set picket.current_grant,
so that setting carries the secret and never a verdict. */}}
{{define "usable" -}}
g.epoch = claimed AND NOT g.closed AND g.secret_hash = picket.secret_hash(presented)
        AND (g.login IS NULL OR g.login = session_user) AND clock_timestamp() < g.not_after
        AND g.xmin = g.stamp AND g.started = picket.planned_start() AND g.database = picket.planned_database()
        AND abs(g.generation) = pg_sequence_last_value('picket.generation')
{{- end}}

{{/* Closing a grant waits for the advisory lock. An old snapshot still shows a
closed grant as open, but cannot lock its row once that has been deleted. */}}
{{define "lock" -}}
IF pg_advisory_xact_lock_shared(picket.lock_key(claimed)) IS NOT NULL AND current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM FROM picket.grants WHERE epoch = claimed FOR KEY SHARE;
    END IF;
{{- end}}

{{/* The same advisory lock, for functions that run with the writer's rights and search_path. */}}
{{define "early lock" -}}
CASE WHEN pg_catalog.current_setting('picket.current_grant', true) OPERATOR(pg_catalog.~) '^[1-9][0-9]{0,15}[.]'
        THEN pg_catalog.pg_advisory_xact_lock_shared(x'5040000000000000'::bigint OPERATOR(pg_catalog.|)
            pg_catalog.split_part(pg_catalog.current_setting('picket.current_grant', true), '.', 1)::bigint) IS NOT NULL ELSE true END
{{- end}}

{{/* Whether transition tables have every changed row. Before these releases they lacked
those of a MERGE in a statement that also wrote the table in a WITH clause. */}}
{{define "whole transitions" -}}
(current_setting('server_version_num')::integer % 10000 >=
        CASE current_setting('server_version_num')::integer / 10000 WHEN 15 THEN 16 WHEN 16 THEN 12 WHEN 17 THEN 8 WHEN 18 THEN 2 ELSE 0 END)
{{- end}}

{{/* Opens grants under the current admission. Its argument is their entries, as JSON. */}}
{{define "open" -}}
INSERT INTO picket.grants (epoch, stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login)
SELECT e.epoch, pg_current_xact_id()::xid, a.started, a.database, CASE WHEN e.also IS NULL AND e.budget IS NULL THEN a.generation ELSE -a.generation END, false,
    decode(e.secret_hash, 'hex'), coalesce(e.not_after, 'infinity'), array_to_string(e.scope || e.also, chr(10)), e.executor, e.login
FROM picket.admission a, jsonb_to_recordset({{.}}) e(epoch bigint, secret_hash text, not_after timestamptz, scope text, also text[], executor text, login text, budget jsonb)
ON CONFLICT (epoch) DO UPDATE SET (stamp, started, database, generation, closed, secret_hash, not_after, scope, executor, login) = (excluded.stamp,
    excluded.started, excluded.database, excluded.generation, false, excluded.secret_hash, excluded.not_after, excluded.scope, excluded.executor, excluded.login)
{{- end}}

{{/* Stores the budgets of those entries. A grant's own pool comes first, since it is the first to run out. */}}
{{define "open budgets" -}}
INSERT INTO picket.budgets SELECT e.epoch, array_agg(p.epoch ORDER BY p.epoch DESC), array_agg(p.rows ORDER BY p.epoch DESC)
FROM jsonb_to_recordset({{.}}) e(epoch bigint, budget jsonb), jsonb_to_recordset(e.budget) p(epoch bigint, rows bigint)
WHERE p.epoch > 0 GROUP BY e.epoch ON CONFLICT DO NOTHING
{{- end}}
