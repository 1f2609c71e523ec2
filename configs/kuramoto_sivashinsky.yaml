# Chaos in space and time: the Kuramoto-Sivashinsky equation. Twenty free runs of 14 Lyapunov times.
seed: 0
data: {kind: kuramoto_sivashinsky, length: 22, points: 64, dt: 0.25, samples: 74000}
split: {train: 50000}
task: {kind: forecast, horizon: 1200, valid_threshold: 0.3, washout: 100}
reservoir:
  kind: esn
  units: 1000
  leak_rate: 1.0
  spectral_radius: 0.0  # the input is the whole state, so there is nothing to remember
  input_scaling: 0.04
  input_band: 12
  input_wrap: true
  bias_scaling: 1.0
  squared: true
  input_noise: 1e-6  # teaches the readout to damp the patterns that the data never shows
readout: {kind: ridge, ridge: 1e-17, include_inputs: true, increments: true}
phases: [train, closed_loop]
