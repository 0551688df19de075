# Power Law + Peak with a normal in chi_eff and chi_p.
components:
  mass: {kind: power_law_peak}
  spin: {kind: gaussian_chi_eff_chi_p}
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
  mu_chi_eff: [-1, 1]
  sigma_chi_eff: [0.05, 1]
  mu_chi_p: [0.05, 1]
  sigma_chi_p: [0.07, 1]
  spin_covariance: [-0.75, 0.75]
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
  mu_chi_eff: 0.06
  sigma_chi_eff: 0.12
  mu_chi_p: 0.25
  sigma_chi_p: 0.15
  spin_covariance: 0
  lamb: 2.73
