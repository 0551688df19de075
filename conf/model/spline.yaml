# A power law perturbed by a spline of 20 nodes.
components:
  mass: {kind: spline_power_law, nodes: 20}
  magnitude: {kind: beta_spins}
  tilt: {kind: tilt_mixture}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  alpha: [-4, 12]
  fmass*: Gaussian(mu=0, sigma=1)
  fmass0: 0
  fmass19: 0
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
  alpha: 3.4
  fmass*: 0
  fmass8: 0.5
  fmass13: 0.8
  fmass14: 1.2
  beta: 1.1
  mmin: 5
  mmax: 87
  delta_m: 4.8
  mu_chi: 0.3
  sigma_chi: 0.04
  xi_spin: 0.97
  sigma_spin: 1.18
  lamb: 2.73
