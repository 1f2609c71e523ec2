"""The equations written plainly, to check the fast code against. Nothing here imports rcx."""

from itertools import pairwise

import numpy as np

FUNCTIONS = {
    "tanh": np.tanh,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "relu": lambda z: np.maximum(z, 0),
    "identity": lambda z: z,
}


def spiking(cell, x, z, v):
    for _ in range(cell.ticks):
        v[:] = np.maximum((1 - cell.membrane_leak) * v + z + cell.current, 0)
        spikes = v >= 1
        v -= spikes
        x = (1 - cell.synapse_leak) * x + cell.synapse_leak * spikes
    return x


def delay_node(cell, x, z):
    """As a filter: each sample is a decaying sum of the node's answers before it."""
    lags, kept = np.subtract.outer(*[np.arange(len(x))] * 2), 1 - cell.response
    filtered = np.tril(kept ** np.abs(lags)) @ (cell.response * z / (1 + z**2))
    return filtered + x[-1] * kept ** np.arange(1, len(x) + 1)


# By kind: the new states of a layer from its rule, x, z, and a hidden variable to change in place.
CELLS = {
    "euler": lambda rule, x, z, v: x + rule.cell.step * np.tanh(z - rule.cell.diffusion * x),
    "es2n": lambda rule, x, z, v: (
        rule.cell.proximity * np.tanh(z) + (1 - rule.cell.proximity) * (rule.coupling @ x)
    ),
    "spiking": lambda rule, x, z, v: spiking(rule.cell, x, z, v),
    "delay_node": lambda rule, x, z, v: delay_node(rule.cell, x, z),
}


class Net:
    """A layered leaky network, read from any object that has its weights as attributes."""

    def __init__(self, weights):
        self.W = weights.W if isinstance(weights.W, np.ndarray) else weights.W.toarray()
        self.W_in = np.hstack([weights.W_in, weights.W_fb])
        self.bias, self.leak, self.layers = weights.bias, weights.leak, weights.layers
        self.products, self.hidden = weights.products, weights.hidden
        self.x, self.v = np.zeros((2, len(self.bias)))

    def step(self, u):
        """The features [1, x, products] after one step on u."""
        x, start = self.x.copy(), 0
        for layer in self.layers:
            own = slice(start, start + layer.units)
            f, a = FUNCTIONS[layer.activation], self.leak[own]
            z = (self.W @ x + self.W_in @ u + self.bias)[own]
            if layer.rule:
                x[own] = CELLS[layer.rule.cell.kind](layer.rule, x[own], z, self.v[own])
            elif layer.inside:
                x[own] = f((1 - a) * x[own] + a * z)
            else:
                x[own] = (1 - a) * x[own] + a * f(z)
            start += layer.units
        self.x = x
        products = [np.prod([x[unit] for unit in row if unit >= 0]) for row in self.products]
        return np.concatenate([[1], [] if self.hidden else x, products])

    def run(self, inputs):
        return np.array([self.step(u) for u in inputs])


def ridge(features, targets, penalty):
    """Least squares on the features stacked over sqrt(penalty) I."""
    size = features.shape[1]
    stacked = np.vstack([features, np.sqrt(penalty) * np.eye(size)])
    padded = np.vstack([targets, np.zeros((size, targets.shape[1]))])
    return np.linalg.lstsq(stacked, padded, rcond=None)[0]


class Regression:
    """Weighted ridge regression, solved afresh from every sample whenever it is asked."""

    def __init__(self, features, targets, penalty, forgetting=1.0):
        self.features, self.targets = list(features), list(targets)
        self.weights, self.prior = [1.0] * len(features), 1.0
        self.penalty, self.forgetting = penalty, forgetting

    def learn(self, phi, y):
        self.features.append(phi)
        self.targets.append(y)
        self.weights = [self.forgetting * weight for weight in self.weights] + [1.0]
        self.prior *= self.forgetting
        if self.prior < 1e-6:
            self.prior = 1e-3

    def _weighted(self, rows):
        return np.sqrt(self.weights)[:, None] * np.array(rows)

    def predict(self, phi):
        features, targets = self._weighted(self.features), self._weighted(self.targets)
        return phi @ ridge(features, targets, self.prior * self.penalty)

    def leverage(self, phi):
        features = self._weighted(self.features)
        A = features.T @ features + self.prior * self.penalty * np.eye(len(phi))
        return phi @ np.linalg.solve(A, phi)


def forecast(net, y, n, lead, washout, penalty, phase, forgetting=1.0, horizon=None, own=False):
    """A phase's predictions of y[n:], in the order: learn, step, predict."""
    features = list(net.run(y[:n]))
    pairs = features[washout : n - lead], y[washout + lead : n]
    readout = Regression(*pairs, penalty, forgetting)
    standing = {t + lead: readout.predict(features[t]) for t in range(n - lead, n)}
    for t in range(n, len(y)):
        if horizon and t > n and (t - n) % horizon == 0:
            net.x = np.zeros_like(net.x)
            features = list(net.run(y[:t]))
            standing |= {s + lead: readout.predict(features[s]) for s in range(t - lead, t)}
        if phase == "online":
            readout.learn(features[t - lead], y[t])
        features.append(net.step(standing[t] if phase == "closed_loop" or own else y[t]))
        standing[t + lead] = readout.predict(features[t])
    return np.array([standing[t] for t in range(n, len(y))])


def pooled(states, statistics, segments):
    """One sequence's states (time, features) pooled over each segment by each statistic."""
    how = {
        "mean": lambda part: part.mean(axis=0),
        "max": lambda part: part.max(axis=0),
        "last": lambda part: part[-1],
        "positive": lambda part: (part > 0).mean(axis=0),
    }
    edges = [len(states) * index // segments for index in range(segments + 1)]
    parts = [states[a : max(b, a + 1)] for a, b in pairwise(edges)]
    return np.concatenate([how[name](part) for name in statistics for part in parts])
