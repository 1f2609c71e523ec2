# Chaos in space and time: the Kuramoto-Sivashinsky equation. Ten free runs of 14 Lyapunov times.
seed: 0
data: {kind: kuramoto_sivashinsky, length: 22, points: 64, dt: 0.25, samples: 32000}
split: {train: 20000}
task: {kind: forecast, horizon: 1200, valid_threshold: 0.3, washout: 100}
reservoir:
  kind: esn
  units: 1000
  leak_rate: 1.0
  spectral_radius: 0.0
  input_scaling: 0.06
  input_band: 12
  bias_scaling: 1.0
  squared: true
  input_noise: 1e-5  # teaches the readout to damp the patterns that the data never shows
readout: {kind: ridge, ridge: 1e-12, include_inputs: true, increments: true}
phases: [train, closed_loop]
