"""Figures, drawn from a result tree alone."""
