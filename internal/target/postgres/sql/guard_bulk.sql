{{- /* Checks all the rows of one statement. With IS FALSE the planner's estimate is the
same for any number of rows, so the plan that a session keeps suits them all. */ -}}
{{- define "old rows fit"}}EXISTS (SELECT FROM old_rows r WHERE starts_with({{.OldScope "r" "/"}}, g.prefix) IS NOT TRUE) IS FALSE{{end -}}
{{- define "new rows fit"}}EXISTS (SELECT FROM new_rows r WHERE starts_with({{.NewScope "r" "/"}}, g.prefix) IS NOT TRUE) IS FALSE{{end -}}
DECLARE
    presented text COLLATE "C";
    claimed bigint;
    plain boolean; -- the grant has one scope and no budget
    prefixes text[];
    outside text[];
BEGIN
{{- if .Fenced}}
    IF ({{.Fenced}}) IS NOT TRUE THEN
        RETURN NULL;
    END IF;
{{- end}}
    presented := current_setting('picket.current_grant', true);
    claimed := picket.epoch_of(presented);
    {{template "lock"}}
    IF TG_OP = 'UPDATE' THEN
        SELECT g.generation > 0 INTO plain FROM picket.grants g WHERE {{template "usable"}}
        AND {{template "old rows fit" .}}
        AND {{template "new rows fit" .}};
    ELSIF TG_OP = 'INSERT' THEN
        SELECT g.generation > 0 INTO plain FROM picket.grants g WHERE {{template "usable"}}
        AND {{template "new rows fit" .}};
    ELSE
        SELECT g.generation > 0 INTO plain FROM picket.grants g WHERE {{template "usable"}}
        AND {{template "old rows fit" .}};
    END IF;
    IF plain THEN
        RETURN NULL;
    ELSIF plain IS NULL THEN -- it has several scopes, or it is to be rejected if it changed a row
        prefixes := picket.prefixes(ltrim(picket.granted_scopes() || '/', '/'));
        IF TG_OP <> 'INSERT' THEN
            SELECT ARRAY[s.scope] INTO outside FROM (SELECT {{.OldScope "r" ""}} AS scope FROM old_rows r OFFSET 0) s
            WHERE picket.within(s.scope, prefixes) IS NOT TRUE LIMIT 1;
        END IF;
        IF TG_OP <> 'DELETE' AND outside IS NULL THEN
            SELECT ARRAY[s.scope] INTO outside FROM (SELECT {{.NewScope "r" ""}} AS scope FROM new_rows r OFFSET 0) s
            WHERE picket.within(s.scope, prefixes) IS NOT TRUE LIMIT 1;
        END IF;
        IF outside IS NOT NULL THEN
            PERFORM picket.refuse(outside, {{.ID}}, true);
        END IF;
    END IF;
    IF TG_OP = 'DELETE' THEN
        PERFORM picket.spend(claimed, count(*), {{.ID}}) FROM old_rows;
    ELSE
        PERFORM picket.spend(claimed, count(*), {{.ID}}) FROM new_rows;
    END IF;
    RETURN NULL;
END
