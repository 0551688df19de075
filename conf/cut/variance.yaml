kind: variance
max_variance: 1.0
