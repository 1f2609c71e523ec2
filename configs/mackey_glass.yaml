# The Mackey-Glass series, 84 steps ahead. One hundred free runs, scored at their last step.
seed: 0
data: {kind: mackey_glass, tau: 17, dt: 1.0, samples: 11400}
split: {train: 3000, validation: 588}
task: {kind: forecast, horizon: 84, washout: 100}
reservoir:
  kind: esn
  units: 1000
  leak_rate: 1.0
  spectral_radius: 0.9
  input_scaling: 0.3
  bias_scaling: 0.5
  squared: true
readout: {kind: ridge, ridge: 1e-21, include_inputs: true, increments: true}
phases: [train, closed_loop]
