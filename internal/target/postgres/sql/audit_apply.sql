-- What the session's login lacks to undo changes. $1: the recorded tables.
WITH recorded AS (
    SELECT oid, oid::regclass::text AS name FROM pg_class WHERE relkind IN ('r', 'p') AND oid::regclass::text = ANY ($1::text[])
), needs (oid, privilege) AS (
    SELECT oid, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) FROM recorded
    UNION SELECT unnest(ARRAY[k.conrelid, k.confrelid]), 'SELECT' FROM pg_constraint k
    WHERE k.contype = 'f' AND k.conparentid = 0 AND ARRAY[k.conrelid, k.confrelid] && ARRAY(SELECT oid FROM recorded)
), lacks (resource, what, fix) AS (
    SELECT oid::regclass::text, 'privileges on this table', format('GRANT %s ON %s TO %I;', string_agg(privilege, ', ' ORDER BY privilege), oid::regclass, current_user)
    FROM needs WHERE NOT has_table_privilege(oid, privilege) GROUP BY oid
    UNION SELECT '', 'a schema', format('GRANT USAGE ON SCHEMA %s TO %I;', relnamespace::regnamespace, current_user)
    FROM needs JOIN pg_class USING (oid) WHERE NOT has_schema_privilege(relnamespace, 'USAGE')
    UNION SELECT name, 'the rows that row security hides', format('ALTER ROLE %I BYPASSRLS;', current_user) FROM recorded WHERE row_security_active(oid)
    UNION SELECT '', 'temporary tables', format('GRANT TEMP ON DATABASE %I TO %I;', current_database(), current_user)
    WHERE NOT has_database_privilege(current_database(), 'TEMP')
)
SELECT resource, 'note', 'apply_login', format('An undo may be refused, because the apply login %I lacks %s.', current_user, what), fix FROM lacks ORDER BY 1, 5
