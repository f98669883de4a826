-- Each guard that a table uses: its name, that table's name now, and its comment.
SELECT f.proname::text, c.oid::bigint, format('%I.%I', n.nspname, c.relname), coalesce(d.description, '')
FROM pg_proc f JOIN pg_trigger t ON t.tgfoid = f.oid AND t.tgname = 'picket_fence' AND t.tgparentid = 0
JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d ON d.objoid = f.oid AND d.classoid = 'pg_proc'::regclass
WHERE f.pronamespace = 'picket'::regnamespace
ORDER BY 3
