# Set ligo and virgo to files of frequency and amplitude spectral density.
defaults:
  - o4
  - _self_

source: asd
ligo: null
virgo: null
