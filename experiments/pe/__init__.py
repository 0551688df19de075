"""Parameter estimation of single events, from their strain."""
