{{- define "definer" -}}
RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
{{- if .Steps}} SET row_security = off SET jit = off{{end}}
{{- if .PinSettings}}
SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC' SET extra_float_digits = 1
SET bytea_output = 'hex' SET lc_monetary = 'C' SET quote_all_identifiers = off
{{- end}}
{{- end -}}

{{- range .Steps}}{{if not .Readable -}}
GRANT USAGE ON SCHEMA {{identifier .Schema}} TO {{$.FenceOwner}};
GRANT SELECT ({{identifiers .Columns}}), UPDATE ({{identifier (index .Columns 0)}}) ON {{.Parent}} TO {{$.FenceOwner}}; -- locking a row needs UPDATE
{{end}}{{end -}}

CREATE OR REPLACE FUNCTION picket.{{.Guard}}() {{template "definer" .}}
AS {{dollars (render "guard.sql" .)}};
{{- if .ByStatement}}
CREATE OR REPLACE FUNCTION picket.{{.Guard}}_bulk() {{template "definer" .}}
AS {{dollars (render "guard_bulk.sql" .)}};
{{- end}}
{{- if .LocksByStatement}}
CREATE OR REPLACE FUNCTION picket.{{.Guard}}_begin() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN {{template "early lock"}} THEN NULL END;
END
$$;
{{- end}}

-- Made afresh, a guard would be open to PUBLIC and to default privileges. Attached to
-- another table it would run that table's casts with the fence's rights, so only
-- the table's owner, who needs it to add partitions, may use it.
{{- range .Guards}}
ALTER FUNCTION picket.{{.}}() OWNER TO {{$.FenceOwner}};
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN SELECT 'PUBLIC' UNION SELECT a.grantee::regrole::text FROM pg_proc f, aclexplode(f.proacl) a
        WHERE f.oid = 'picket.{{.}}'::regproc AND a.grantee NOT IN (0, f.proowner) LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION picket.{{.}}() FROM %s', grantee);
    END LOOP;
END
$$;
GRANT EXECUTE ON FUNCTION picket.{{.}}() TO {{$.Owner}};
{{- end}}

CREATE OR REPLACE TRIGGER picket_fence AFTER INSERT OR UPDATE OR DELETE ON {{.Resource}} FOR EACH ROW{{with .RowCondition}}
WHEN ({{.}}){{end}}
EXECUTE FUNCTION picket.{{.Guard}}();
CREATE OR REPLACE TRIGGER picket_fence_truncate BEFORE TRUNCATE ON {{.Resource}} FOR EACH STATEMENT{{with .RowCondition}}
WHEN ({{.}}){{end}}
EXECUTE FUNCTION picket.{{.Guard}}();
ALTER TABLE ONLY {{.Resource}} ENABLE ALWAYS TRIGGER picket_fence_truncate;
{{- if .LocksByStatement}}
CREATE OR REPLACE TRIGGER picket_fence_begin BEFORE INSERT OR UPDATE OR DELETE ON {{.Resource}} FOR EACH STATEMENT
EXECUTE FUNCTION picket.{{.Guard}}_begin();
ALTER TABLE ONLY {{.Resource}} ENABLE ALWAYS TRIGGER picket_fence_begin;
{{- else}}
DROP TRIGGER IF EXISTS picket_fence_begin ON {{.Resource}};
{{- end}}
{{- if .ByStatement}}
CREATE OR REPLACE TRIGGER picket_fence_insert AFTER INSERT ON {{.Resource}} REFERENCING NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION picket.{{.Guard}}_bulk();
CREATE OR REPLACE TRIGGER picket_fence_update AFTER UPDATE ON {{.Resource}} REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
FOR EACH STATEMENT EXECUTE FUNCTION picket.{{.Guard}}_bulk();
CREATE OR REPLACE TRIGGER picket_fence_delete AFTER DELETE ON {{.Resource}} REFERENCING OLD TABLE AS old_rows
FOR EACH STATEMENT EXECUTE FUNCTION picket.{{.Guard}}_bulk();
-- A write through a parent table would fire none of the three. PostgreSQL lets no table with a trigger
-- like the next become a child or a partition, and its error gives the trigger's name.
CREATE OR REPLACE TRIGGER picket_fence_wants_unprotect_before_attach_or_inherit AFTER DELETE ON {{.Resource}} REFERENCING OLD TABLE AS old_rows
FOR EACH ROW EXECUTE FUNCTION picket.{{.Guard}}_begin();
-- Logical replication fires no statement trigger, so the row trigger stays for that.
ALTER TABLE ONLY {{.Resource}} ENABLE REPLICA TRIGGER picket_fence, ENABLE ALWAYS TRIGGER picket_fence_insert, ENABLE ALWAYS TRIGGER picket_fence_update,
    ENABLE ALWAYS TRIGGER picket_fence_delete, DISABLE TRIGGER picket_fence_wants_unprotect_before_attach_or_inherit;
{{- else}}
ALTER TABLE {{.Resource}} ENABLE ALWAYS TRIGGER picket_fence;
DROP TRIGGER IF EXISTS picket_fence_insert ON {{.Resource}};
DROP TRIGGER IF EXISTS picket_fence_update ON {{.Resource}};
DROP TRIGGER IF EXISTS picket_fence_delete ON {{.Resource}};
DROP TRIGGER IF EXISTS picket_fence_wants_unprotect_before_attach_or_inherit ON {{.Resource}};
{{- end}}

DELETE FROM picket.protections WHERE resource = {{literal .Resource}};
INSERT INTO picket.protections (resource, digest, schema_name, table_name, columns, kinds, fingerprint)
VALUES ({{literal .Resource}}, '{{.Digest}}', {{literal .Schema}}, {{literal .Name}},
    {{names .Columns}}, picket.column_kinds({{literal .Resource}}::regclass, {{names .Columns}}), picket.fingerprint({{literal .Resource}}::regclass));
DELETE FROM picket.parents WHERE resource = {{literal .Resource}};
{{- range $i, $step := .Steps}}
INSERT INTO picket.parents VALUES ({{literal $.Resource}}, {{$i}}, {{literal .Child}}, {{names .ForeignKey}}, {{literal .Schema}}, {{literal .Name}},
    {{names .Columns}}, picket.column_kinds({{literal .Parent}}::regclass, {{names .Columns}}));
{{- end}}
{{- template "keep record" .}}

{{template "settings.sql" .}}
