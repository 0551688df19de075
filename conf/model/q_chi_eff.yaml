# Power Law + Peak, with the mode and width of chi_eff linear in the mass ratio.
components:
  mass: {kind: power_law_peak}
  spin:
    kind: gaussian_chi_eff
    varies: {column: mass_ratio, pivot: 1, parameters: [mu_chi_eff, sigma_chi_eff]}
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
  mu_chi_eff: [-0.5, 0.5]
  mu_chi_eff_slope: [-1.5, 1.5]
  sigma_chi_eff: [0.02, 0.5]
  sigma_chi_eff_slope: [-0.5, 0.5]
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
  mu_chi_eff: 0
  mu_chi_eff_slope: -0.3
  sigma_chi_eff: 0.1
  sigma_chi_eff_slope: -0.05
  lamb: 2.73
