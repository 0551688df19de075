# A power law with two peaks.
components:
  mass: {kind: multi_peak}
  magnitude: {kind: beta_spins}
  tilt: {kind: tilt_mixture}
  redshift: {kind: power_law_redshift, z_max: 1.9, cosmology: Planck15}

priors:
  alpha: [-4, 12]
  lam: [0, 1]
  lam_1: [0, 1]
  mpp_1: [5, 20]
  sigpp_1: [1, 10]
  mpp_2: [20, 50]
  sigpp_2: [1, 10]
  beta: [-2, 7]
  mmin: [2, 10]
  mmax: [30, 100]
  delta_m: [0, 10]
  mu_chi: [0, 1]
  sigma_chi: [0.005, 0.25]
  xi_spin: [0, 1]
  sigma_spin: [0.1, 4]
  lamb: [-10, 10]
