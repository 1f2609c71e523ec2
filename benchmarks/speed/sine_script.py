"""The experiment `sine_online` as a ReservoirPy user would write it, with one plot."""

import tempfile

import matplotlib.pyplot as plt
import numpy as np
from reservoirpy.nodes import RLS, Reservoir

y = np.sin(np.linspace(0, 16 * np.pi, 1000))[:, None] + 1
reservoir = Reservoir(
    150, lr=0.5, sr=1.0, rc_connectivity=1.0, input_connectivity=1.0, input_scaling=0.1, seed=0
)
readout = RLS(alpha=1e-2)
readout.partial_fit(reservoir.run(y[:249]), y[1:250])
readout.forgetting, predictions = 0.97, [y[249]]
for t in range(250, 1000):
    state = reservoir(predictions[-1])
    predictions.append(readout(state))
    readout.partial_fit(state[None], y[t : t + 1])

plt.plot(y)
plt.plot(range(249, 1000), predictions)
with tempfile.TemporaryFile() as file:
    plt.savefig(file)
print(np.sqrt(np.mean((predictions[1:] - y[250:]) ** 2)) / y[250:].std())
