-- Which names no longer exist. $1, as JSON: the tables and columns that each protection uses; $2: logins.
WITH used AS (
    SELECT u.*, c.oid FROM jsonb_to_recordset($1::jsonb) u (resource text, "table" text, columns name[]), parse_ident(u."table") name
    LEFT JOIN LATERAL (SELECT c.oid FROM pg_namespace n JOIN pg_class c ON c.relnamespace = n.oid
        WHERE n.nspname = name[1]::name AND c.relname = name[2]::name AND c.relkind IN ('r', 'p') OFFSET 0) c ON true
)
SELECT ARRAY(SELECT login FROM unnest($2::text[]) login WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname::text = login)),
    ARRAY(SELECT resource FROM used WHERE "table" = resource AND oid IS NULL),
    ARRAY(SELECT resource FROM used WHERE oid IS NULL OR 'missing' = ANY (picket.column_kinds(oid, coalesce(columns, '{}'))))
