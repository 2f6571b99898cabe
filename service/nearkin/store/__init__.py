"""Every Redis key and Lua script."""
