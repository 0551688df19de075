# Power Law + Peak with splines of five nodes in the spin magnitudes and the tilts.
components:
  mass: {kind: power_law_peak}
  magnitude: {kind: spline_spins, nodes: 5}
  tilt: {kind: spline_tilts, nodes: 5}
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
  fa*: Gaussian(mu=0, sigma=1)
  fcos_tilt*: Gaussian(mu=0, sigma=1)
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
  fa0: 0
  fa1: 1
  fa2: 0.3
  fa3: -0.7
  fa4: -1.5
  fcos_tilt0: -0.8
  fcos_tilt1: -0.4
  fcos_tilt2: 0
  fcos_tilt3: 0.3
  fcos_tilt4: 0.4
  lamb: 2.73
