# @package _global_
# arXiv:2510.06220. Set detectors.ligo and detectors.virgo to its noise curves.
defaults:
  - override /model: threshold_paper
  - override /detectors: o4_files
  - override /pe: fast

cut:
  max_variance: 4
catalog:
  size: 1600
pe:
  samples: 15000
injections:
  draws: 640000000
snr:
  prefilter: best_case
threshold:
  levels: [11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
           26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40]
  subset_levels: [11, 15, 20, 27]
