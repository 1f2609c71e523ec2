seed: 0
data:
  kind: table
  missing: skip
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
  id: shop
  targets: [y]
  inputs: [u]
  known_inputs: []
  categories: []
  timezone: null
  duplicates: error
  seed: 0
  path: $FOLDER/days.csv
  test_path: null
  test_inputs: []
  test_targets: []
split:
  train: null
  validation: 0.2
  test: null
task:
  kind: regress
  scale: standard
  washout: 1
reservoir:
  kind: deep
  input_noise: 0.0
  units: 3
  leak_rate: 0.5
  slowest_leak_rate: null
  leak: outside
  activation: tanh
  spectral_radius: 0.9
  topology: diagonals
  density: null
  distribution: normal
  input_scaling: 0.5
  input_distribution: uniform
  input_band: null
  bias_scaling: 0.5
  feedback_scaling: 0.1
  noise: 0.0
  plasticity: 0.0
  squared: false
  weights: null
  layers: 2
readout:
  kind: lms
  include_inputs: false
  learning_rate: 0.5
  normalized: true
phases: [train, test]
ensemble: 1
device: cpu
