#!lua flags=no-writes
-- args: idempotency
return replay() or answer({})
