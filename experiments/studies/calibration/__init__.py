"""`study=calibration`: simulate and fit many populations, for a P-P test of the whole chain."""
