kind: fit
