"""The rows of the benchmark, and the data that every contender gets."""

from dataclasses import dataclass, field

import numpy as np

WASHOUT, RIDGE, ONLINE_RIDGE = 100, 1e-6, 1e-2
LEAK, RADIUS, INPUT, BIAS = 0.5, 0.9, 0.5, 0.5


@dataclass(frozen=True)
class Case:
    work: str  # a method of each contender
    units: int
    target: float = 1.0  # how many times faster than the fastest peer rcx should be
    steps: int = 20_000
    channels: int = 1
    keys: dict = field(default_factory=dict)  # the reservoir's, in rcx's words
    note: str = ""
    limit: float = 0  # seconds: the target of a row that has no peer

    @property
    def name(self):
        details = [f"{key} {value}" for key, value in self.keys.items()]
        details += [f"{self.channels} channels"] * (self.channels > 1) + [self.note] * bool(
            self.note
        )
        return ", ".join([self.work, *details])

    @property
    def density(self):
        return self.keys.get("density", min(1, 10 / self.units))

    def series(self):
        """Inputs and targets: two sines and a little noise, one step apart, and 200 steps more."""
        rng = np.random.default_rng(0)
        t = np.arange(self.steps + 201)[:, None] + 40 * np.arange(self.channels)
        y = 0.5 * np.sin(t / 6) + 0.3 * np.sin(t / 17) + rng.normal(0, 0.003, t.shape)
        return y[:-1], y[1:]


def _sizes(work, targets, **rest):
    return [Case(work, units, target, **rest) for units, target in targets.items()]


RANDOM, DENSE = {"topology": "random"}, {"density": 1}
CELLS = [{"kind": "es2n"}, {"kind": "spiking"}]
CORE = [
    *_sizes("predict", {100: 3, 2000: 3}),
    *(Case("predict", 500, 2, steps=10_000, keys=keys) for keys in CELLS),
    Case("generate", 2000, 4),
    Case("generate", 2000, 2.5, keys=RANDOM),
    Case("generate", 500, 2, steps=5000, keys=DENSE),
    *_sizes("fit", {500: 4, 1000: 4}),
    *_sizes("update", {50: 4, 230: 4, 500: 4, 1000: 4}, steps=2000),
    Case("update_singly", 100, 2, steps=500),
    Case("image_columns", 1000, 2),
    Case("sweep", 500, 20, steps=10_000, note="9 leak rates x 8 ridges x 3 seeds"),
    Case("first_run", 150, limit=4),
    *(
        Case("wide_table", 0, steps=500, channels=1000, note=task, limit=15)
        for task in ("forecast", "regress")
    ),
]
CASES = [
    *CORE,
    Case("predict", 500, 3),
    *_sizes("generate", {100: 2, 500: 2}),
    *_sizes("fit", {100: 2, 2000: 1.5}),
    *_sizes("update", {100: 4, 350: 4, 700: 4, 2000: 8}, steps=2000),
    *_sizes("update_singly", {500: 1, 2000: 1}, steps=500),
    *_sizes("learn_in_loop", {100: 2, 500: 2, 2000: 2}, steps=500),
    Case("image_states", 1000, 10, note="float32 in rcx"),
    Case("sine_process", 150, 1, note="all plots"),
    Case("sine_process", 150, 2, note="no plots"),
    Case("sweep", 500, 2, steps=10_000, note="72 seeds"),
    *(Case(work, 500, keys=RANDOM) for work in ("predict", "generate", "fit")),
    *(Case(work, n) for n in (37, 300, 1300) for work in ("predict", "fit")),
    *(Case(work, 10_000, steps=2000, note="2,000 steps") for work in ("predict", "fit")),
    *(Case(work, 500, steps=5000, keys=DENSE) for work in ("predict", "fit")),
    *(Case(work, 500, channels=50) for work in ("predict", "fit")),
    *(Case("predict", 500, keys={"activation": f}) for f in ("sigmoid", "relu", "identity")),
    Case("predict", 500, keys={"leak": "inside"}),
    *(
        Case("fit", 500, 2, steps=10_000, keys=keys)
        for keys in (
            {"topology": "ring"},
            {"topology": "jumps"},
            {"topology": "delay_line"},
            {"topology": "orthogonal"},
            {"topology": "small_world"},
            {"slowest_leak_rate": 0.05},
            {"feedback_scaling": 0.1, "noise": 0.001},
            {"plasticity": 0.2},
            {"noise": 0.001},
            {"squared": True},
        )
    ),
    Case("fit", 500, 2, steps=10_000, channels=8, keys={"input_band": 2}),
    *(
        Case("fit", 200, 2, steps=10_000, keys={"kind": k, "layers": 3})
        for k in ("deep", "parallel")
    ),
    Case("fit", 27, 2, channels=3, keys={"kind": "ngrc"}),
    *(
        Case(work, units, 2, steps=10_000, keys=keys)
        for keys in CELLS
        for work, units in (("predict", 100), ("fit", 500))
    ),
    Case("ensemble", 200, 2, steps=10_000, note="5 seeds"),
    *(Case("label", n, 2, note="sine or square") for n in (100, 500)),
    Case("lms", 500, 2, steps=5000),
    Case("bidirectional", 500, 2, steps=50, note="200 sequences"),
]
