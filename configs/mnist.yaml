# MNIST from all 60,000 images, read by columns and by rows. The readout sees pooled states.
seed: 0
data: {kind: mnist, scan: [columns, rows], normalize: true}
split: {validation: 10000}
task: {kind: classify, pool: mean, segments: 3, scale: none, precision: float32}
reservoir:
  kind: esn
  units: 600
  leak_rate: 0.6
  spectral_radius: 1.1
  input_scaling: 1.8
  input_band: 8
  bias_scaling: 1.0
readout: {kind: ridge, ridge: 0.3}
phases: [train, test]
