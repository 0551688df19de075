# Power Law + Peak with priors so narrow that the Monte Carlo variance stays small all over them.
defaults:
  - threshold_paper
  - _self_

priors:
  alpha: [2.5, 4]
  beta: [0, 3]
  mpp: [28, 40]
  sigpp: [3, 8]
  lam: [0.01, 0.1]
  mmin: [4, 6]
  mmax: [70, 100]
  delta_m: [4, 8]
  mu_chi: [0.3, 0.6]
  sigma_chi: [0.03, 0.055]
  xi_spin: [0, 1]
  sigma_spin: [0.7, 3]
  lamb: [0, 4]
