# @package _global_
study:
  kind: information.py

params:
  parameter: alpha
  counts: [10, 20, 40]
