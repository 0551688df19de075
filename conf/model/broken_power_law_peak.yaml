# A broken power law with a peak.
components:
  mass: {kind: broken_power_law_peak}
  magnitude: {kind: beta_spins}
  tilt: {kind: tilt_mixture}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  alpha_1: [-4, 12]
  alpha_2: [-4, 12]
  break_fraction: [0, 1]
  mpp: [20, 50]
  sigpp: [1, 10]
  lam: [0, 1]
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
  alpha_1: 3
  alpha_2: 4.5
  break_fraction: 0.43
  mpp: 34
  sigpp: 3.6
  lam: 0.04
  beta: 1.1
  mmin: 5
  mmax: 87
  delta_m: 4.8
  mu_chi: 0.3
  sigma_chi: 0.04
  xi_spin: 0.97
  sigma_spin: 1.18
  lamb: 2.73
