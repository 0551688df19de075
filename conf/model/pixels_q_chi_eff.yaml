# Pixels of the mass ratio and the effective spin, with parametric primaries and redshifts.
components:
  mass: {kind: power_law_peak_primary}
  pixels:
    kind: pixels
    columns: [mass_ratio, chi_eff]
    bins: 30
    ranges: {mass_ratio: [0.1, 1]}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  alpha: [-4, 12]
  mpp: [20, 50]
  sigpp: [1, 10]
  lam: [0, 1]
  mmin: [2, 10]
  mmax: [30, 100]
  delta_m: [0, 10]
  pixel_scale: LogNormal(mu=0, sigma=2)
  pixels: RandomWalk(step=1)
  lamb: [-10, 10]

# The true population of a mock catalog: the same rate in every pixel.
simulated:
  alpha: 3.4
  mpp: 34
  sigpp: 3.6
  lam: 0.04
  mmin: 5
  mmax: 87
  delta_m: 4.8
  pixel_scale: 1
  pixels: 0
  lamb: 2.73
