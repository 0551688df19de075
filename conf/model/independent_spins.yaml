# Power Law + Peak with a distribution of its own for each spin.
components:
  mass: {kind: power_law_peak}
  magnitude_1: {kind: beta_spins, only: 1, rename: {mu_chi: mu_chi_1, sigma_chi: sigma_chi_1}}
  magnitude_2: {kind: beta_spins, only: 2, rename: {mu_chi: mu_chi_2, sigma_chi: sigma_chi_2}}
  tilt: {kind: independent_tilts}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  alpha: [-4, 12]
  mpp: [20, 50]
  sigpp: [1, 10]
  lam: [0, 1]
  beta: [-2, 7]
  mmin: [2, 10]
  mmax: [30, 100]
  delta_m: [0, 10]
  mu_chi_*: [0, 1]
  sigma_chi_*: [0.005, 0.25]
  xi_spin: [0, 1]
  sigma_1: [0.1, 4]
  sigma_2: [0.1, 4]
  lamb: [-10, 10]

# The true population of a mock catalog: plausible values, not those of a fit.
simulated:
  alpha: 3.4
  beta: 1.1
  mpp: 34
  sigpp: 3.6
  lam: 0.04
  mmin: 5
  mmax: 87
  delta_m: 4.8
  mu_chi_1: 0.35
  sigma_chi_1: 0.04
  mu_chi_2: 0.25
  sigma_chi_2: 0.03
  xi_spin: 0.9
  sigma_1: 1
  sigma_2: 1.5
  lamb: 2.73
