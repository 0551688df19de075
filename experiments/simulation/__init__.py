"""Simulated catalogs and injections."""
