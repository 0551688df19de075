# The merger rate in pixels of the primary mass and the redshift, with parametric pairing and spins.
components:
  pixels:
    kind: pixels
    columns: [mass_1, redshift]
    bins: 30
    ranges: {mass_1: [3, 100], redshift: [0, 1.9]}
    cosmology: Planck15
  ratio: {kind: power_law_mass_ratio, grid_min: 3}
  magnitude: {kind: gaussian_spins}
  tilt: {kind: tilt_mixture}

priors:
  pixel_scale: LogNormal(mu=0, sigma=2)
  pixels: RandomWalk(step=1)
  beta: [-2, 7]
  mu_chi: [0, 1]
  sigma_chi: [0.1, 1]
  xi_spin: [0, 1]
  sigma_spin: [0.1, 4]

# The true population of a mock catalog: the same rate in every pixel.
simulated:
  pixel_scale: 1
  pixels: 0
  beta: 1.1
  mu_chi: 0.2
  sigma_chi: 0.3
  xi_spin: 0.7
  sigma_spin: 1.2
