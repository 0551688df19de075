kind: bilby
