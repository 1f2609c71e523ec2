seed: 0
data:
  kind: table
  missing: error
  missing_values: []
  unreadable: error
  header: null
  names: []
  separator: null
  decimal: null
  encoding: utf-8-sig
  sheet: null
  time: []
  date_format: null
  day_first: null
  id: null
  targets: [sign]
  inputs: [u]
  known_inputs: []
  categories: []
  wide: null
  timezone: null
  duplicates: error
  resample: null
  seed: 0
  lyapunov_exponent: null
  path: $FOLDER/rows.csv
  test_path: null
  test_inputs: []
  test_targets: []
split:
  train: null
  validation: 0.2
  test: null
task:
  kind: label
  scale: standard
  washout: 0
reservoir:
  kind: esn
  input_noise: 0.0
  units: 4
  spectral_radius: 0.9
  topology: diagonals
  density: null
  distribution: normal
  input_scaling: 0.5
  input_distribution: uniform
  input_band: null
  bias_scaling: 0.5
  noise: 0.0
  squared: false
  weights: null
  leak_rate: 0.5
  slowest_leak_rate: null
  leak: outside
  activation: tanh
  plasticity: 0.0
readout:
  kind: ridge
  include_inputs: false
  ridge: auto
  noise_std: auto
phases: [train, test]
ensemble: 1
device: cpu
