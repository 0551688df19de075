kind: export
