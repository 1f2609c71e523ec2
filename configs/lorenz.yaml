# The Lorenz attractor, forecast to the limit of float64. Ten free runs of 41 Lyapunov times.
seed: 0
data: {kind: lorenz, dt: 0.01, samples: 65000, integration_step: 2e-5}
split: {train: 20000, validation: 4500}
task: {kind: forecast, horizon: 4500, valid_threshold: 0.3, washout: 100}
reservoir:
  kind: esn
  units: 1000
  leak_rate: 1.0
  spectral_radius: 0.1
  input_scaling: 0.35
  bias_scaling: 2.5
  squared: true
# The data has no noise but rounding, so the ridge need only hide that.
readout: {kind: ridge, ridge: 1e-28, include_inputs: true, increments: true}
phases: [train, closed_loop]
