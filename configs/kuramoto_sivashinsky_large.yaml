# A field too large for one reservoir: 64 local ones. Ten free runs of 15 Lyapunov times.
seed: 0
data: {kind: kuramoto_sivashinsky, length: 200, points: 512, dt: 0.25, samples: 10500}
split: {train: 4000}
task: {kind: forecast, horizon: 650, valid_threshold: 0.3, washout: 1}
reservoir:
  kind: local
  window: 8
  overlap: 16
  shared: true  # the equation is the same everywhere, so every window teaches one readout
  units: 600
  leak_rate: 1.0
  spectral_radius: 0.0
  input_scaling: 0.06
  input_band: 12
  bias_scaling: 1.0
  squared: true
  input_noise: 5e-6
readout: {kind: ridge, ridge: 1e-14, include_inputs: true, increments: true}
phases: [train, closed_loop]
