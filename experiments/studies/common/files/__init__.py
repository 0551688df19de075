"""Events and injections from a user's files."""
