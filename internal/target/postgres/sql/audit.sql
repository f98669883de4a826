-- Ways around the protection of each table. It continues audit_subjects.sql.
, ancestors (resource, oid) AS (
    SELECT r.resource, i.inhparent FROM roots r JOIN pg_inherits i ON i.inhrelid = r.oid
    UNION SELECT a.resource, i.inhparent FROM ancestors a JOIN pg_inherits i ON i.inhrelid = a.oid
), containers (resource, kind, name, owner, power) AS ( -- their owners need no right on the table
    SELECT s.resource, 'schema', n.oid::regnamespace::text, n.nspowner, 'drop the table or a partition'
    FROM (SELECT resource, relnamespace FROM tables UNION SELECT resource, relnamespace FROM ancestors JOIN pg_class USING (oid)) s
    JOIN pg_namespace n ON n.oid = s.relnamespace WHERE n.nspowner <> 'pg_database_owner'::regrole -- reported with the database
    UNION SELECT resource, 'database', quote_ident(datname), datdba, 'drop it, or any table in a schema of pg_database_owner, as public is by default'
    FROM roots, pg_database WHERE datname = current_database()
    UNION SELECT resource, 'parent table', c.oid::regclass::text, c.relowner, 'detach or drop the table' FROM ancestors JOIN pg_class c USING (oid)
), owning AS MATERIALIZED ( -- the logins that have each owner's rights
    SELECT l.*, o.owner FROM logins l, (SELECT relowner FROM tables UNION SELECT owner FROM containers) o (owner)
    WHERE NOT l.rolsuper AND (l.bound OR NOT l.own AND NOT l.administrator) AND pg_has_role(l.oid, o.owner, 'MEMBER')
)
SELECT resource, 'gap', 'trigger_privilege', format('%s has the TRIGGER privilege on %s, and can replace the fence''s trigger.', role, name),
    format('REVOKE TRIGGER ON %s FROM %s;', name, role)
FROM granted WHERE privilege = 'TRIGGER' AND role <> quote_ident(current_user)
UNION ALL
SELECT resource, 'gap', 'partition_truncate', format('%s can truncate the partition %s, which fires no trigger of the fence.', role, name),
    format('REVOKE TRUNCATE ON %s FROM %s;', name, role)
FROM granted WHERE privilege = 'TRUNCATE' AND is_partition
UNION ALL
SELECT resource, 'gap', 'owner', format('The login %s has the rights of the owner of %s, and can disable the fence''s trigger.', l.name, t.name),
    format('Give the table to a role that no worker can use. If no worker uses %s, declare that with --exempt.', l.name)
FROM tables t JOIN roots r USING (resource) JOIN owning l ON l.owner = t.relowner
WHERE (l.bound OR l.plain <> ALL (r.exempt)) AND (NOT t.is_partition OR t.relowner <> r.relowner)
UNION ALL
SELECT resource, 'gap', 'owner', format('The login %s has the rights of the owner of the %s %s, and can %s.', l.name, c.kind, c.name, c.power),
    format('Give the %s to a role that no worker can use. If no worker uses %s, declare that with --exempt.', c.kind, l.name)
FROM containers c JOIN roots r USING (resource) JOIN owning l USING (owner)
WHERE (l.bound OR l.plain <> ALL (r.exempt)) AND NOT pg_has_role(l.oid, r.relowner, 'MEMBER')
UNION ALL
SELECT resource, 'gap', 'superuser',
    format('The login %s is a superuser and is set up as a writer; it can disable the fence, and a hold cannot end its transactions.', l.name),
    format('ALTER ROLE %s NOSUPERUSER;', l.name)
FROM roots r, logins l WHERE l.rolsuper AND (l.bound OR l.plain <> ALL (r.exempt) AND NOT l.own AND (r.resource, l.oid) IN (SELECT * FROM writes))
UNION ALL
SELECT resource, 'gap', 'exempt_worker', format('A grant is bound to the exempt login %s, so its worker can write by leaving the grant out.', l.name),
    'Give the worker a login of its own.'
FROM roots r, logins l WHERE l.bound AND l.plain = ANY (r.exempt)
UNION ALL
SELECT resource, 'gap', 'inheritance', format('The child table %s has rows of this table, and can be written without a grant.', i.inhrelid::regclass),
    format('Protect %s too, with the same scope.', i.inhrelid::regclass)
FROM roots r JOIN pg_inherits i ON i.inhparent = r.oid
WHERE r.relkind = 'r' AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = i.inhrelid AND tgname = 'picket_fence')
UNION ALL
SELECT resource, 'note', 'new_partitions', format('The table''s owner %s may not use the fence''s trigger, so it cannot add a partition.', r.relowner::regrole),
    'Run picket protect for the table, without --scope.'
FROM roots r JOIN pg_trigger t ON t.tgrelid = r.oid AND t.tgname = 'picket_fence' WHERE r.relkind = 'p' AND NOT has_function_privilege(r.relowner, t.tgfoid, 'EXECUTE')
UNION ALL
SELECT DISTINCT resource, 'note', 'subscription',
    format('The subscription %I writes this table as %s, which is not exempt. Its changes are rejected, and it falls behind.', s.subname, s.subowner::regrole),
    format('Run picket protect for the table with --exempt %s.', s.subowner::regrole)
FROM tables t JOIN roots r USING (resource) JOIN pg_subscription_rel sr ON sr.srrelid = t.oid JOIN pg_subscription s ON s.oid = sr.srsubid
WHERE pg_get_userbyid(s.subowner)::text <> ALL (r.exempt)
ORDER BY 1, 3, 4
