# Ten stacked layers, for the memory that depth adds. Compare the memory capacities in
#     rcx inspect deep_memory
#     rcx inspect deep_memory layers=1 units=1000
seed: 0
data: {kind: narma, samples: 7000}  # driven by white noise
split: {train: 5000}
task: {kind: regress, washout: 100}
reservoir:
  kind: deep
  layers: 10
  units: 100
  leak_rate: 1.0
  spectral_radius: 0.9
  input_scaling: 0.1
  bias_scaling: 0.0
readout: {kind: ridge, ridge: auto}
phases: [train, test]
