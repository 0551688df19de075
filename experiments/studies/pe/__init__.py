"""`study=pe`: a mock catalog, with posterior samples for each event."""
