# A power law with sharp edges.
components:
  mass: {kind: truncated_power_law}
  magnitude: {kind: beta_spins}
  tilt: {kind: tilt_mixture}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  alpha: [-4, 12]
  beta: [-2, 7]
  mmin: [2, 10]
  mmax: [30, 100]
  mu_chi: [0, 1]
  sigma_chi: [0.005, 0.25]
  xi_spin: [0, 1]
  sigma_spin: [0.1, 4]
  lamb: [-10, 10]

# The true population of a mock catalog: plausible values, not those of a fit.
simulated:
  alpha: 2.3
  beta: 1.1
  mmin: 6
  mmax: 78
  mu_chi: 0.3
  sigma_chi: 0.04
  xi_spin: 0.97
  sigma_spin: 1.18
  lamb: 2.73
