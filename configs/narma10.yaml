# NARMA-10, a nonlinear system with a long memory. The test feeds back the model's own outputs.
seed: 0
data: {kind: narma, order: 10, samples: 7000}
split: {train: 5000}
task: {kind: regress, washout: 100}
reservoir:
  kind: esn
  units: 400
  leak_rate: 1.0
  spectral_radius: 0.8
  input_scaling: 0.03
  bias_scaling: 0.3
  feedback_scaling: 0.01
  squared: true
readout: {kind: ridge, ridge: 1e-9}
phases: [train, test]
