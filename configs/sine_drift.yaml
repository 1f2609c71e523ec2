# A sine that changes midway. The frozen readout goes wrong there; the online one recovers.
seed: 0
data: {kind: sine_drift, samples: 1200, change: 0.5, noise: 0.01}
split: {train: 0.35}
task: {kind: forecast, lead: 5, washout: 50}
reservoir: {kind: esn, units: 100, leak_rate: 0.5}
readout: {kind: bayesian, ridge: 1e-2, forgetting: 0.98}
phases: [train, open_loop, online]
