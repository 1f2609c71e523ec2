# A sine, forecast an eighth of a period ahead while the readout goes on learning.
seed: 0
data: {kind: sine, samples: 1000, periods: 8, offset: 1.0}
split: {train: 0.25, validation: 125}
task: {kind: forecast, lead: 15, washout: 0, scale: none, online_input: predicted}
reservoir:
  kind: esn
  units: 150
  leak: inside
  leak_rate: 0.2
  spectral_radius: 1.0
  density: 1.0
  distribution: normal
  input_scaling: 0.1
  input_distribution: sign
  bias_scaling: 0.0
readout: {kind: bayesian, ridge: 1e-4, noise_std: 0.2}
phases: [train, open_loop, closed_loop, online]
