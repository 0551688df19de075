# Power Law + Peak as in Appendix A of arXiv:2510.06220.
defaults:
  - power_law_peak
  - _self_

components:
  mass: {grid_max: 150.0}
  redshift: {z_max: 1.45}

priors:
  alpha: [-1, 15]
  sigpp: [1, 15]
  mmin: [3, 10]
  mmax: [70, 150]
  delta_m: [0, 20]
  sigma_chi: [0.005, 0.1]
  sigma_spin: [0.4, 5]

injected:
  alpha: 3.4
  sigpp: 3.6
  mmin: 2.4
  delta_m: 10
  lamb: 2.73
