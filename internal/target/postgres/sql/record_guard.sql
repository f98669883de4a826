{{/* What a guard runs for a row that a grant may change. Every expression here costs time on each row. */}}
{{define "record"}}{{with .Recording}}
{{- if not $.Columns}}{{template "refuse truncate" $}}{{end}}
{{- if .Omitted}}
    DECLARE
        hidden text[] := array_remove(ARRAY[{{range $i, $column := .Omitted}}{{if $i}},{{end}}
            CASE WHEN record_image_ne(ROW(OLD.{{identifier $column}}), ROW(NEW.{{identifier $column}})) THEN {{literal $column}} END{{end}}], NULL);
    BEGIN
        IF TG_OP <> 'INSERT' THEN{{range .Omitted}}
            OLD.{{identifier .}} := NULL;{{end}}
        END IF;
        IF TG_OP <> 'DELETE' THEN{{range .Omitted}}
            NEW.{{identifier .}} := NULL;{{end}}
        END IF;
{{- end}}
    INSERT INTO picket.changes VALUES (pg_current_xact_id(), nextval('picket.change_id'), claimed, clock_timestamp(),
        pg_trigger_depth() > 1, {{if $.Steps}}TG_OP <> 'INSERT' AND strpos(old_scope, chr(1)) > 0{{else}}false{{end}}, executor,
        CASE WHEN TG_RELID = {{.Table}}{{if .Partitioned}} OR TG_RELID = ANY (picket.planned_partitions({{.Table}})){{end}}
            THEN picket.planned_shape({{.ShapeArguments}})
            ELSE picket.shape({{.ShapeArguments}}, TG_RELID) END,
        {{if $.Steps}}CASE WHEN TG_OP <> 'INSERT' THEN picket.known_part(old_scope) END{{else}}old_scope{{end}}, new_scope,
        {{.Text "OLD"}},
        {{.Text "NEW"}}{{if .Omitted}}, hidden{{end}});
{{- if .Omitted}}
    END;
{{- end}}
{{- end}}{{end}}

{{/* What a guard runs off its short path, which a TRUNCATE passes only if the scope names no column. */}}
{{define "refuse truncate"}}{{if .Recording}}
        IF TG_OP = 'TRUNCATE' THEN
            RAISE feature_not_supported USING MESSAGE = format('picket: %s keeps a record of its changes, and TRUNCATE leaves none; use DELETE', TG_RELID::regclass);
        END IF;
{{- end}}{{end}}

{{/* What protect runs. A record that goes on keeps its beginning. */}}
{{define "keep record"}}{{with .Recording}}
INSERT INTO picket.recorded VALUES ({{literal $.Resource}}, nextval('picket.change_id'), {{names .Scoping}}, {{names .Ignored}}, {{names .Omitted}})
ON CONFLICT (resource) DO UPDATE SET (scoping, ignored, omitted) = (excluded.scoping, excluded.ignored, excluded.omitted);
INSERT INTO picket.shapes SELECT picket.shape_name(layout), layout FROM picket.layout({{.ShapeArguments}}, {{.Table}}) layout ON CONFLICT DO NOTHING;
{{- else}}
DELETE FROM picket.recorded WHERE resource = {{literal .Resource}};
{{- end}}{{end}}

{{/* The columns that tell a table's rows apart: its primary key, or else a unique index that could be one. */}}
{{define "row key"}}coalesce((SELECT array_agg(a.attname ORDER BY k.place)
        FROM pg_index i CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k (number, place)
        JOIN pg_attribute a ON a.attrelid = {{.}} AND a.attnum = k.number
        WHERE i.indrelid = {{.}} AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL AND k.place <= i.indnkeyatts
        GROUP BY i.indexrelid, i.indisprimary HAVING bool_and(a.attnotnull)
        ORDER BY i.indisprimary DESC, 1 LIMIT 1), '{}'){{end}}
