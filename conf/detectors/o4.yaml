# The O4 curves of LIGO-T1800545, by their names in LAL and PyCBC.
ligo: aLIGO175MpcT1800545
virgo: AdVO4T1800545
sites:
  H1: ${..ligo}
  L1: ${..ligo}
  V1: ${..virgo}
