"""What several studies share: their data, their models and their fits."""
