# MNIST the classic way: one column a step, from 1,000 images. The state carries between images.
seed: 0
data: {kind: mnist, scan: columns}
split: {train: 1000}
task: {kind: classify, pool: vote, reset: false, scale: none}
reservoir:
  kind: esn
  units: 1000
  activation: sigmoid
  leak: outside
  leak_rate: 0.8
  spectral_radius: 1.25
  density: 1.0
  distribution: uniform
  input_scaling: 0.5
  bias_scaling: 0.5
readout: {kind: ridge, ridge: 1e-8, include_inputs: true}
phases: [train, test]
