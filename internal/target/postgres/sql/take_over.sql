-- Makes a copy forget its owner. What describes the protections stays. Everything else is named
-- by the other ledger's epochs, which the new owner will use again for other grants.
DO $$
DECLARE
    object regclass;
BEGIN
    FOR object IN SELECT oid FROM pg_class WHERE relnamespace = 'picket'::regnamespace AND relkind = 'r'
        AND relname NOT IN ('state', 'protections', 'parents', 'recorded', 'shapes') LOOP
        EXECUTE format('TRUNCATE %s', object);
    END LOOP;
    PERFORM setval(oid, 1, false) FROM pg_class
    WHERE relnamespace = 'picket'::regnamespace AND relkind = 'S' AND relname ~ '^(generation|ring_(head|count_[0-9]+))$';
END
$$;
UPDATE picket.state SET ledger = '', name = '', epoch = 0, hash = '', nonce = gen_random_uuid(), closed_reason = NULL;
