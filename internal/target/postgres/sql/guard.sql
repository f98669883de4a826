DECLARE
    prefix text COLLATE "C";
BEGIN
    prefix := picket.granted({{.Enforce}});
    IF TG_OP = 'UPDATE' THEN
        IF starts_with({{.Scope "OLD" "/"}}, prefix) AND starts_with({{.Scope "NEW" "/"}}, prefix) THEN
            RETURN NULL;
        END IF;
        PERFORM picket.reject(ARRAY[{{.Scope "OLD" ""}}, {{.Scope "NEW" ""}}], {{.ID}}, {{.Enforce}});
    ELSIF TG_OP = 'INSERT' THEN
        IF starts_with({{.Scope "NEW" "/"}}, prefix) IS NOT TRUE THEN
            PERFORM picket.reject(ARRAY[{{.Scope "NEW" ""}}], {{.ID}}, {{.Enforce}});
        END IF;
    ELSIF TG_OP = 'DELETE' THEN
        IF starts_with({{.Scope "OLD" "/"}}, prefix) IS NOT TRUE THEN
            PERFORM picket.reject(ARRAY[{{.Scope "OLD" ""}}], {{.ID}}, {{.Enforce}});
        END IF;
    ELSIF starts_with({{literal .Prefix}} || '/', prefix) IS NOT TRUE THEN
        PERFORM picket.reject(ARRAY[{{literal .Prefix}}], {{.ID}}, {{.Enforce}});
    END IF;
    RETURN NULL;
{{- if not .Enforce}}
EXCEPTION WHEN OTHERS THEN -- observing never fails a write
    RAISE LOG 'picket could not observe a write to %: %', TG_RELID::regclass, SQLERRM;
    RETURN NULL;
{{- end}}
END
