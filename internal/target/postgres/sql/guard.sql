{{- /* Checks one row, or a TRUNCATE. Every expression here costs time on each row. */ -}}
DECLARE
    presented text COLLATE "C" := current_setting('picket.current_grant', true);
    claimed bigint := picket.epoch_of(presented);
    prefix text COLLATE "C";
    executor text;
    plain boolean; -- the grant has one scope and no budget
    old_scope text COLLATE "C";
    new_scope text COLLATE "C";
BEGIN
{{- if and .ByStatement .Fenced}}
    IF ({{.Fenced}}) IS NOT TRUE THEN
        RETURN NULL;
    END IF;
{{- end}}
{{- if .Enforce}}
    {{template "lock"}}
{{- end}}
    SELECT g.prefix, g.executor, g.generation > 0 INTO prefix, executor, plain FROM picket.grants g WHERE {{template "usable"}};
    old_scope := {{.OldScope "OLD" ""}};
    new_scope := {{.NewScope "NEW" ""}};
    IF (plain AND (TG_OP = 'INSERT' OR starts_with(old_scope || '/', prefix)) AND (TG_OP = 'DELETE' OR starts_with(new_scope || '/', prefix))) IS NOT TRUE THEN
        {{- template "refuse truncate" .}}
        IF NOT picket.allows(prefix, CASE TG_OP WHEN 'UPDATE' THEN ARRAY[old_scope, new_scope] WHEN 'INSERT' THEN ARRAY[new_scope]
            WHEN 'DELETE' THEN ARRAY[old_scope] ELSE ARRAY[{{literal .Prefix}}] END, CASE WHEN TG_OP <> 'TRUNCATE' THEN 1 END, {{.ID}}, {{.Enforce}}) THEN
            RETURN NULL;
        END IF;
    END IF;
{{- if .Record}}
    {{- template "record" .}}
{{- end}}
    RETURN NULL;
{{- if not .Enforce}}
EXCEPTION WHEN OTHERS THEN -- observing never fails a write
    RAISE LOG 'picket could not observe a write to %: %', TG_RELID::regclass, SQLERRM;
    RETURN NULL;
{{- end}}
END
