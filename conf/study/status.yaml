kind: status
