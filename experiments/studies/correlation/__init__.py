"""`study=correlation`: how often a population shows a correlation that is not there."""
