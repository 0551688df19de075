# A weighted table of mergers, as from population synthesis. Set file.
kind: table
