"""Events and injections from a simulation."""
