# MNIST with 10,001 features: columns and rows, each read in both directions.
seed: 0
data: {kind: mnist, scan: [columns, rows], normalize: true}
split: {validation: 10000}
task:
  kind: classify
  pool: mean
  segments: 2
  bidirectional: true
  scale: none
  precision: float32
reservoir:
  kind: esn
  units: 1250
  topology: random
  leak_rate: 0.6
  spectral_radius: 1.2
  input_scaling: 2.0
  input_band: 8
  bias_scaling: 1.0
readout: {kind: ridge, ridge: 1.0}
phases: [train, test]
