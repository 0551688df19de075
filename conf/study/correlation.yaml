kind: correlation
