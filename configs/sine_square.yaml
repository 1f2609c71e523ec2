# Sine or square: at each step, which of the two waves is passing?
seed: 0
data: {kind: sine_square, samples: 10000}
split: {train: 5000}
task: {kind: label}
reservoir: {kind: esn, units: 100, leak_rate: 1.0, spectral_radius: 0.8, input_scaling: 2.0}
readout: {kind: ridge, ridge: 1e-6}
phases: [train, test]
