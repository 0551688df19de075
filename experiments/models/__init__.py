"""Population models: components, their combinations, and priors on their parameters."""
