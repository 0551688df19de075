kind: fast
