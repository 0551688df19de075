kind: approximate
