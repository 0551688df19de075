# A power law with two peaks.
components:
  mass: {kind: multi_peak}
  magnitude: {kind: beta_spins}
  tilt: {kind: tilt_mixture}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  alpha: [-4, 12]
  lam: [0, 1]
  lam_1: [0, 1]
  mpp_1: [5, 20]
  sigpp_1: [1, 10]
  mpp_2: [20, 50]
  sigpp_2: [1, 10]
  beta: [-2, 7]
  mmin: [2, 10]
  mmax: [30, 100]
  delta_m: [0, 10]
  mu_chi: [0, 1]
  sigma_chi: [0.005, 0.25]
  xi_spin: [0, 1]
  sigma_spin: [0.1, 4]
  lamb: [-10, 10]

# The true population of a mock catalog: plausible values, not those of a fit.
simulated:
  alpha: 3
  lam: 0.2
  lam_1: 0.8
  mpp_1: 10
  sigpp_1: 2
  mpp_2: 34
  sigpp_2: 3.6
  beta: 1.1
  mmin: 5
  mmax: 87
  delta_m: 4.8
  mu_chi: 0.3
  sigma_chi: 0.04
  xi_spin: 0.97
  sigma_spin: 1.18
  lamb: 2.73
