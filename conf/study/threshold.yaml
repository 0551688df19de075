kind: threshold
