# B-splines in the log density of every source parameter, with the smoothing priors of GWInferno.
components:
  mass: {kind: b_spline_masses, grid_min: 3, grid_max: 100}
  magnitude: {kind: b_spline_spins}
  tilt: {kind: b_spline_tilts}
  redshift: {kind: b_spline_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  mass_spline: RandomWalk(step=1, sigma=15)
  ratio_spline: RandomWalk(step=1, sigma=5)
  spin_spline: RandomWalk(step=0.2, sigma=5, order=2)
  tilt_spline: RandomWalk(step=0.2, sigma=5, order=2)
  lamb: Gaussian(mu=0, sigma=3)
  redshift_spline: RandomWalk(step=1, sigma=1, order=2)

# The true population of a mock catalog: a falling spectrum with two peaks, not that of a fit.
simulated:
  mass_spline:
    [-2.7, -2.2, -1.7, -1.1, -0.6, -0.1, 0.4, 0.9, 1.5, 1.9, 2.4, 2.8, 3.1, 3.3, 3.4, 3.5, 3.6,
     3.6, 3.4, 3.1, 2.6, 2.1, 1.6, 1.4, 1.1, 0.9, 0.7, 0.5, 0.3, 0.1, 0.0, 0.0, 0.2, 0.4, 0.4,
     0.0, -0.7, -1.5, -2.0, -2.2, -2.4, -2.7, -2.9, -3.1, -3.3, -3.6, -3.8, -4.0, -4.2, -4.5]
  ratio_spline:
    [-1.5, -1.4, -1.3, -1.2, -1.1, -1.0, -0.9, -0.8, -0.7, -0.6, -0.5, -0.4, -0.3, -0.2, -0.1,
     0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5]
  spin_spline:
    [0.5, 0.8, 1.0, 1.1, 1.1, 1.1, 1.0, 0.9, 0.6, 0.3, 0.0, -0.5, -1.0, -1.6, -2.3, -3.0]
  tilt_spline:
    [-0.8, -0.6, -0.6, -0.4, -0.4, -0.2, -0.1, 0.0, 0.1, 0.2, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8]
  lamb: 2.7
  redshift_spline: 0
