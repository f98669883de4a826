DECLARE
    passed boolean;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        passed := picket.verify({{.Old}}, {{.New}}, {{.ID}}, {{.Enforce}});
    ELSIF TG_OP = 'INSERT' THEN
        passed := picket.verify({{.New}}, {{.New}}, {{.ID}}, {{.Enforce}});
    ELSIF TG_OP = 'DELETE' THEN
        passed := picket.verify({{.Old}}, {{.Old}}, {{.ID}}, {{.Enforce}});
    ELSE
        passed := picket.verify({{literal .Prefix}}, {{literal .Prefix}}, {{.ID}}, {{.Enforce}});
    END IF;
    RETURN NULL;
{{- if not .Enforce}}
EXCEPTION WHEN OTHERS THEN -- observing never fails a write
    RAISE LOG 'picket could not observe a write to %: %', TG_RELID::regclass, SQLERRM;
    RETURN NULL;
{{- end}}
END
