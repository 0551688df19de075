"""The Hydra launcher of gwsweep."""
