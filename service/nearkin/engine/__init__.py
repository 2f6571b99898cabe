"""Arrays in, arrays out: text to counts, to weights, to neighbours, duplicates and clusters."""
