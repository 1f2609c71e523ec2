seed: 0
data:
  kind: sequences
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
  id: id
  label: pace
  channels: [v]
  channels_first: false
  bands: 24
  seed: 0
  path: $FOLDER/waves.csv
  test_path: null
split:
  train: null
  validation: 0.2
  test: null
task:
  kind: regress
  scale: standard
  pool: mean
  segments: 1
  reset: true
  bidirectional: false
  changes: false
  washout: 0
  precision: float64
  delay_lines: 0
reservoir:
  kind: esn
  units: 3
  spectral_radius: 0.9
  topology: diagonals
  density: null
  distribution: normal
  input_scaling: 0.5
  input_distribution: uniform
  input_band: null
  bias_scaling: 0.5
  squared: false
  weights: null
  leak_rate: 0.4729
  slowest_leak_rate: null
  leak: outside
  activation: tanh
  plasticity: 0.0
readout:
  kind: ridge
  include_inputs: false
  ridge: auto
phases: [train, test]
ensemble: 1
device: cpu
