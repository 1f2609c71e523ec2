# A tunable oscillator: the input sets the frequency of a sine. The test runs on output feedback.
# Nothing tells the free run its phase, so judge it by its frequency in the figure, not by NRMSE.
seed: 0
data: {kind: frequency_generator, samples: 12000}
split: {train: 10000}
task: {kind: regress, washout: 100}
reservoir:
  kind: esn
  units: 200
  leak_rate: 0.7
  spectral_radius: 0.25
  input_scaling: 0.4
  bias_scaling: 0.5
  feedback_scaling: 0.8
  noise: 3e-4
readout: {kind: ridge, ridge: 1e-6}
phases: [train, test]
