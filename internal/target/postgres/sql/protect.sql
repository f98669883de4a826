-- Made afresh, a guard would be open to PUBLIC and to default privileges. Attached to
-- another table it would run that table's casts with the fence's rights, so only
-- the table's owner, who needs it to add partitions, may use it.
CREATE OR REPLACE FUNCTION picket.{{.Guard}}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
{{- if .PinSettings}}
SET DateStyle = 'ISO, YMD' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC' SET extra_float_digits = 1
SET bytea_output = 'hex' SET lc_monetary = 'C' SET quote_all_identifiers = off
{{- end}}
AS {{dollars .Body}};
ALTER FUNCTION picket.{{.Guard}}() OWNER TO {{.FenceOwner}};
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN SELECT 'PUBLIC' UNION SELECT a.grantee::regrole::text FROM pg_proc f, aclexplode(f.proacl) a
        WHERE f.oid = 'picket.{{.Guard}}'::regproc AND a.grantee NOT IN (0, f.proowner) LOOP
        EXECUTE format('REVOKE ALL ON FUNCTION picket.{{.Guard}}() FROM %s', grantee);
    END LOOP;
END
$$;
GRANT EXECUTE ON FUNCTION picket.{{.Guard}}() TO {{.Owner}};

{{define "when"}}{{if .Exempt}}
WHEN (SESSION_USER <> ALL ({{names .Exempt}}) OR current_setting('picket.current_grant'::text, true) <> ''::text)
{{- end}}{{end -}}
CREATE OR REPLACE TRIGGER picket_fence AFTER INSERT OR UPDATE OR DELETE ON {{.Resource}} FOR EACH ROW{{template "when" .}}
EXECUTE FUNCTION picket.{{.Guard}}();
CREATE OR REPLACE TRIGGER picket_fence_truncate BEFORE TRUNCATE ON {{.Resource}} FOR EACH STATEMENT{{template "when" .}}
EXECUTE FUNCTION picket.{{.Guard}}();
ALTER TABLE {{.Resource}} ENABLE ALWAYS TRIGGER picket_fence;
ALTER TABLE ONLY {{.Resource}} ENABLE ALWAYS TRIGGER picket_fence_truncate;

DELETE FROM picket.protections WHERE resource = {{literal .Resource}};
INSERT INTO picket.protections (resource, digest, schema_name, table_name, columns, kinds, fingerprint)
VALUES ({{literal .Resource}}, '{{.Digest}}', {{literal .Schema}}, {{literal .Name}},
    {{names .Columns}}, {{names .Kinds}}::text[], picket.fingerprint({{literal .Resource}}::regclass));
