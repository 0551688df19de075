defaults:
  - schema
  - _self_
  - data: files
  - model: power_law_peak
  # truth=NAME is an option of conf/truth or, like model=NAME, one of conf/model.
  - optional truth: model
  - optional model@truth: ${truth}
  - cut: variance
  - likelihood: jax
  - sampler: auto
  - detectors: o4
  - snr: analytic
  - pe: approximate
  - cluster: local
  # Last, so that these can override the groups above.
  - scale: null
  - study: fit
  - override hydra/launcher: gwsweep
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The store is the only output, so Hydra gets no folders of its own.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${scratch_folder:}
  sweeper:
    _target_: hydra_plugins.gwsweep_launcher.launcher.GraphSweeper
  help:
    app_name: python -m experiments
    header: Gravitational-wave population studies. Add -m to sweep comma-separated values.
    footer: docs/configuration.md explains every key.
