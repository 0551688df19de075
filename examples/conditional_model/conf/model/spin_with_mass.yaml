defaults:
  - power_law_peak
  - _self_

components:
  magnitude:
    kind: python
    function: spins.py:ln_spin
    columns: [a_1, a_2]
    given: [mass_1]
    parameters: [mu_chi, sigma_chi, width_index]
    identical: true

priors:
  sigma_chi: [0.1, 1]
  width_index: [-0.5, 0.5]
