# @package _global_
defaults:
  - override /model: calibration

study:
  kind: calibration

catalog:
  size: 20
injections:
  draws: 3000000
pe:
  samples: 1500
cut:
  max_variance: 4
sampler:
  effective_samples: 300
