"""Each kind of run, from its plans to its result, on whichever runner it is given."""
