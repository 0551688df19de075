kind: strain
