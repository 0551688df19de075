# @package _global_
defaults:
  - override /model: threshold_paper

study:
  kind: pe

pe:
  samples: 15000
