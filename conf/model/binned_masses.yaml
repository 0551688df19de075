# A Gaussian process over bins of both masses, with parametric spins and redshifts.
components:
  mass: {kind: binned_masses, grid_min: 3, grid_max: 100, bins: 20}
  magnitude: {kind: gaussian_spins}
  tilt: {kind: tilt_mixture}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  bin_scale: HalfGaussian(sigma=3)
  bin_length: LogNormal(mu=-0.5, sigma=0.7)
  bin_normals: Gaussian(mu=0, sigma=1)
  mu_chi: [0, 1]
  sigma_chi: [0.1, 1]
  xi_spin: [0, 1]
  sigma_spin: [0.1, 4]
  lamb: [-10, 10]

# The true population of a mock catalog: the same rate in every bin.
simulated:
  bin_scale: 1
  bin_length: 0.5
  bin_normals: 0
  mu_chi: 0.2
  sigma_chi: 0.3
  xi_spin: 0.7
  sigma_spin: 1.2
  lamb: 2.73
