"""`study=injections`: a campaign of simulated sources, for estimating selection effects."""
