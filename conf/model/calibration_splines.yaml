# Small B-splines, with priors so narrow that the Monte Carlo variance stays small all over them.
components:
  mass:
    {kind: b_spline_masses, grid_min: 6, grid_max: 80, mass_coefficients: 6, ratio_coefficients: 4}
  magnitude: {kind: b_spline_spins, coefficients: 4}
  redshift: {kind: b_spline_redshift, coefficients: 4, z_max: 1.45}

priors:
  mass_spline: RandomWalk(step=1, sigma=1, mu=[5, 3, 1, -1, -3, -5])
  ratio_spline: RandomWalk(step=1, sigma=1, mu=[-2, -1, 1, 2])
  spin_spline: RandomWalk(step=1, sigma=1)
  lamb: [0, 4]
  redshift_spline: RandomWalk(step=0.5, sigma=0.5)

simulated:
  mass_spline: [5, 3, 1, -1, -3, -5]
  ratio_spline: [-2, -1, 1, 2]
  spin_spline: 0
  lamb: 2.7
  redshift_spline: 0
