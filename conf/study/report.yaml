kind: report
