#!lua flags=no-writes
-- Does only what every script does first: it refuses a store of another format.
return answer({})
