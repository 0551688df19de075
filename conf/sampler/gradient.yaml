kind: gradient
