"""Every job and lookup, through every interface, at each size, beside a script."""
