-- Ways around the protection of one table. $1: its resource; $2: the exempt logins.
WITH RECURSIVE root AS (
    SELECT c.oid, c.relkind, c.relowner FROM picket.protections p JOIN pg_namespace n ON n.nspname = p.schema_name
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = p.table_name WHERE p.resource = $1
), tables AS (
    SELECT c.oid, c.oid::regclass::text AS name, c.relowner, c.relacl, c.oid <> root.oid AS is_partition
    FROM root JOIN pg_class c ON c.oid = root.oid OR c.oid IN (SELECT picket.partitions(root.oid))
), ancestors (oid) AS (
    SELECT i.inhparent FROM root JOIN pg_inherits i ON i.inhrelid = root.oid
    UNION SELECT i.inhparent FROM ancestors a JOIN pg_inherits i ON i.inhrelid = a.oid
), containers (kind, name, owner, power) AS ( -- their owners need no right on the table
    SELECT 'schema', n.oid::regnamespace::text, n.nspowner, 'drop the table or a partition'
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid IN (SELECT oid FROM tables UNION SELECT oid FROM ancestors)
        AND n.nspowner <> 'pg_database_owner'::regrole -- reported with the database
    UNION SELECT 'database', quote_ident(datname), datdba, 'drop it, or any table in a schema of pg_database_owner, as public is by default'
    FROM pg_database WHERE datname = current_database()
    UNION SELECT 'parent table', c.oid::regclass::text, c.relowner, 'detach or drop the table' FROM ancestors JOIN pg_class c USING (oid)
), granted AS (
    SELECT t.name, t.is_partition, a.grantee, a.privilege_type AS privilege,
        CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END AS role
    FROM tables t, aclexplode(t.relacl) a WHERE a.grantee <> t.relowner
), logins AS (
    SELECT r.oid, r.oid::regrole::text AS name, r.rolsuper, r.rolname = ANY ($2::text[]) AS exempt, r.rolname = session_user AS own,
        EXISTS (SELECT FROM picket.grants g WHERE g.login = r.rolname) AS worker
    FROM pg_roles r WHERE r.rolcanlogin AND has_database_privilege(r.oid, current_database(), 'CONNECT')
)
SELECT 'gap', 'trigger_privilege', format('%s has the TRIGGER privilege on %s, and can replace the fence''s trigger.', role, name),
    format('REVOKE TRIGGER ON %s FROM %s;', name, role)
FROM granted WHERE privilege = 'TRIGGER' AND role <> quote_ident(current_user)
UNION ALL
SELECT 'gap', 'partition_truncate', format('%s can truncate the partition %s, which fires no trigger of the fence.', role, name),
    format('REVOKE TRUNCATE ON %s FROM %s;', name, role)
FROM granted WHERE privilege = 'TRUNCATE' AND is_partition
UNION ALL
SELECT 'gap', 'owner', format('The login %s has the rights of the owner of %s, and can disable the fence''s trigger.', l.name, t.name),
    format('Give the table to a role that no worker can use. If no worker uses %s, declare that with --exempt.', l.name)
FROM logins l, tables t
WHERE NOT l.rolsuper AND pg_has_role(l.oid, t.relowner, 'MEMBER') AND (l.worker OR NOT l.own AND NOT l.exempt)
    AND (NOT t.is_partition OR t.relowner <> (SELECT relowner FROM tables WHERE NOT is_partition))
UNION ALL
SELECT 'gap', 'owner', format('The login %s has the rights of the owner of the %s %s, and can %s.', l.name, c.kind, c.name, c.power),
    format('Give the %s to a role that no worker can use. If no worker uses %s, declare that with --exempt.', c.kind, l.name)
FROM logins l, containers c, root
WHERE NOT l.rolsuper AND pg_has_role(l.oid, c.owner, 'MEMBER') AND (l.worker OR NOT l.own AND NOT l.exempt)
    AND NOT pg_has_role(l.oid, root.relowner, 'MEMBER')
UNION ALL
SELECT 'gap', 'superuser', format('The login %s is a superuser and is set up as a writer; it can disable the fence, and a hold cannot end its transactions.', l.name),
    format('ALTER ROLE %s NOSUPERUSER;', l.name)
FROM logins l WHERE l.rolsuper AND (l.worker OR NOT l.exempt AND NOT l.own
    AND EXISTS (SELECT FROM granted WHERE grantee = l.oid AND privilege IN ('INSERT', 'UPDATE', 'DELETE')))
UNION ALL
SELECT 'gap', 'exempt_worker', format('A grant is bound to the exempt login %s, so its worker can write by leaving the grant out.', l.name),
    'Give the worker a login of its own.'
FROM logins l WHERE l.exempt AND l.worker
UNION ALL
SELECT 'gap', 'inheritance', format('The child table %s has rows of this table, and can be written without a grant.', i.inhrelid::regclass),
    format('Protect %s too, with the same scope.', i.inhrelid::regclass)
FROM root JOIN pg_inherits i ON i.inhparent = root.oid
WHERE root.relkind = 'r' AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = i.inhrelid AND tgname = 'picket_fence')
ORDER BY 2, 3
