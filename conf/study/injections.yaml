# @package _global_
defaults:
  - override /model: threshold_paper

study:
  kind: injections
