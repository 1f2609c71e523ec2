# The Lorenz attractor from 400 steps, with no random network. Two delays and their products.
data: {kind: lorenz, dt: 0.025, samples: 10400}
split: {train: 400}
task: {kind: forecast, horizon: 500, valid_threshold: 0.3, washout: 1}
reservoir: {kind: ngrc, delays: 2, degree: 2}
readout: {kind: ridge, ridge: 1e-7, increments: true}
phases: [train, closed_loop]
