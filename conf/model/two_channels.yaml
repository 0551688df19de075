# Power Law + Peak, with aligned and isotropic binaries whose merger rates evolve apart.
components:
  mass: {kind: power_law_peak}
  magnitude: {kind: beta_spins}
  channels:
    kind: mixture
    parts:
      aligned:
        tilt: {kind: tilt_mixture}
        redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}
      isotropic:
        tilt: {kind: tilt_mixture}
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
  mu_chi: [0, 1]
  sigma_chi: [0.005, 0.25]
  fraction_aligned: [0, 1]
  xi_spin_aligned: 1
  sigma_spin_aligned: [0.1, 4]
  xi_spin_isotropic: 0
  sigma_spin_isotropic: 1
  lamb_*: [-10, 10]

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
  mu_chi: 0.3
  sigma_chi: 0.04
  fraction_aligned: 0.6
  xi_spin_aligned: 1
  sigma_spin_aligned: 0.7
  lamb_aligned: 3
  xi_spin_isotropic: 0
  sigma_spin_isotropic: 1
  lamb_isotropic: 1.5
