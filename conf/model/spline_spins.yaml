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
