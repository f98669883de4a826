-- What both audits begin with. $1: the ledger's protections, as JSON.
WITH RECURSIVE fence AS (
    SELECT oid, nspowner FROM pg_namespace WHERE nspname = 'picket'
), listed AS (
    SELECT resource, coalesce(exempt, '{}') AS exempt, coalesce(exempt_marked, '{}') AS marked
    FROM jsonb_to_recordset($1::jsonb) p (resource text, exempt text[], exempt_marked text[])
), roots AS MATERIALIZED (
    SELECT l.*, c.oid, c.relkind, c.relowner FROM listed l JOIN picket.protections p ON p.resource = l.resource COLLATE "C"
    JOIN pg_namespace n ON n.nspname = p.schema_name JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.table_name
), tables AS MATERIALIZED ( -- the protected tables and their partitions
    SELECT r.resource, c.oid, c.oid::regclass::text AS name, c.relnamespace, c.relowner, c.relacl, c.oid <> r.oid AS is_partition
    FROM roots r, LATERAL (SELECT r.oid UNION ALL SELECT picket.partitions(r.oid) WHERE r.relkind = 'p') member (oid) JOIN pg_class c ON c.oid = member.oid
), granted AS MATERIALIZED (
    SELECT t.resource, t.name, t.is_partition, a.grantee, a.privilege_type AS privilege,
        CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS role
    FROM tables t, aclexplode(t.relacl) a WHERE a.grantee <> t.relowner
), writes AS MATERIALIZED (
    SELECT DISTINCT resource, grantee FROM granted WHERE privilege IN ('INSERT', 'UPDATE', 'DELETE')
    UNION SELECT t.resource, a.grantee FROM tables t JOIN pg_attribute c ON c.attrelid = t.oid, aclexplode(c.attacl) a
    WHERE a.privilege_type IN ('INSERT', 'UPDATE') AND a.grantee <> t.relowner
), logins AS MATERIALIZED (
    SELECT r.oid, r.oid::regrole::text AS name, r.rolname::text AS plain, r.rolsuper, r.rolname = session_user AS own,
        r.rolname::text IN (SELECT DISTINCT login COLLATE "default" FROM picket.grants WHERE login IS NOT NULL) AS bound,
        -- A managed service has no superuser. Its administrator makes Picket's login, and so has that login's rights.
        r.rolcreaterole AND pg_has_role(r.oid, fence.nspowner, 'MEMBER') AND r.oid NOT IN (SELECT grantee FROM writes) AS administrator
    FROM pg_roles r, fence WHERE r.rolcanlogin AND has_database_privilege(r.oid, current_database(), 'CONNECT')
)
