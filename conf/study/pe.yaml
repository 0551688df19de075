# @package _global_
defaults:
  - override /model: threshold_paper
  - override /pe: fast

study:
  kind: pe

pe:
  samples: 15000
