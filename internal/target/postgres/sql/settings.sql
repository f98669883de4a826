-- The guard's comment keeps the protection's settings and the numbers of the columns, so that
-- Picket can follow a renamed column, and another installation can take over a copy.
DO {{dollars (render "settings body" .)}};
{{- define "settings body" -}}
BEGIN
    EXECUTE format('COMMENT ON FUNCTION picket.{{.Guard}}() IS %L', jsonb_build_object('protection', {{literal .Settings}}::jsonb, 'tables',
        (SELECT jsonb_agg(t || jsonb_build_object('numbers', (SELECT jsonb_object_agg(attname, attnum) FROM pg_attribute
            WHERE attrelid = (t ->> 'table')::regclass AND attnum > 0 AND NOT attisdropped))) FROM jsonb_array_elements({{literal .Reads}}::jsonb) t)));
END
{{end}}
