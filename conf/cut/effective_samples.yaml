kind: effective_samples
