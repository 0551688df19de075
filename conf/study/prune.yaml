kind: prune
