defaults:
  - power_law_peak
  - _self_

components:
  tilt:
    kind: python
    function: tilts.py:ln_step
    columns: [cos_tilt_1, cos_tilt_2]
    parameters: [step_place, step_height]
    identical: true

priors:
  xi_spin: null
  sigma_spin: null
  step_place: Uniform(minimum=-1, maximum=1)
  step_height: TruncatedGaussian(mu=0, sigma=0.5, minimum=-0.99, maximum=0.99)
