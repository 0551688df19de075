"""Detectors, waveforms, SNRs, injections and mock catalogs. LAL and PyCBC load on first use."""
