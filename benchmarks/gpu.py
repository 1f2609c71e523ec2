"""rcx beside resdag on a GPU; docs/gpu.md gives the method.

`--rehearse` runs toy sizes on PyTorch's CPU device, to check this script where there is no GPU.
"""

import argparse
import os
import statistics
import sys
import time
import warnings
from functools import partial

import numpy as np
import resdag
import torch
from resdag.layers import ESNLayer
from resdag.models import classic_esn

import rcx
from rcx import config, experiment
from rcx._runtime import device
from rcx.models.pooling import Pooling
from rcx.network.topologies import recurrent

CONNECTIONS, LEAK, RADIUS, RIDGE, WASHOUT = 10, 0.5, 0.9, 1e-6, 100
PEER_BATCH = 10_000  # images: resdag returns the states of every step


class Bench:
    def __init__(self, rehearse):
        self.repeats, self.where = (1, "cpu") if rehearse else (5, "cuda")
        self.gpu = device.find("cuda")

    def time(self, work):
        """The median seconds after a first call, which compiles, and the last call's result."""
        seconds = []
        for _ in range(1 + self.repeats):
            start = time.perf_counter()
            result = work()
            if self.where == "cuda":
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
        return statistics.median(seconds[1:]), result

    def states(self, images, units):
        """Each image's mean state, from pixels on the GPU to features on the GPU."""
        pixels = self.gpu.put(images, np.float32) / 255
        network = reservoir(units).build(images.shape[-1], 0, 0)
        pooling = Pooling(precision="float32")
        size = pooling.block(network, 1 + units, images.shape[1:], self.gpu)
        layer = ESNLayer(
            units,
            images.shape[-1],
            spectral_radius=RADIUS,
            leak_rate=LEAK,
            device=self.where,
            seed=0,
            **sparse(units),
        )

        def ours():
            return [
                pooling.features(network, 0, part, np.full(len(part), part.shape[2]), None)
                for part in pixels.split(size)
            ]

        def peer():
            means = []
            for part in pixels[:, 0].split(PEER_BATCH):
                layer.reset_state()
                means.append(layer(part).mean(dim=1))
            return means

        work = f"states of {len(images):,} images, {units:,} sparse units, float32"
        compare(work, self.time(peer)[0], self.time(ours)[0], "4x")

    def fit(self, steps, units):
        """From nothing to a fitted readout, then scored on the steps that follow."""
        t = np.arange(steps + steps // 10 + 1)[:, None]
        y = 0.5 * np.sin(t / 6) + 0.3 * np.sin(t / 17)
        y += np.random.default_rng(0).normal(0, 0.01, y.shape)
        there = self.gpu.put(y)[None]

        def ours():
            recurrent.cache_clear()
            model = rcx.Model(reservoir(units), rcx.Ridge(ridge=RIDGE), device="cuda")
            return model.fit(y[:steps], y[1 : steps + 1], WASHOUT)

        def peer(weights):
            settings = {"spectral_radius": RADIUS, "leak_rate": LEAK, "readout_alpha": RIDGE}
            place = {"device": self.where, "dtype": torch.float64}
            model = classic_esn(units, 1, 1, seed=0, **settings, **place, **weights).to(**place)
            targets = {"output": there[:, WASHOUT + 1 : steps + 1]}
            resdag.ESNTrainer(model).fit((there[:, :WASHOUT],), (there[:, WASHOUT:steps],), targets)
            return model

        def nrmse(predictions):
            return np.sqrt(np.mean((predictions - y[steps + 1 :]) ** 2)) / y[steps + 1 :].std()

        seconds, model = self.time(ours)
        error = nrmse(model.predict(y[steps:-1]))
        for name, weights, target in [("dense", {}, "10x"), ("equally sparse", sparse(units), "")]:
            peer_seconds, model = self.time(partial(peer, weights))
            peer_error = nrmse(device.host(model(there[:, steps:-1])[0]))
            work = f"build and fit, {steps:,} steps, {units:,} units, float64; resdag {name}"
            compare(work, peer_seconds, seconds, target, f"NRMSE {peer_error:.4f} and {error:.4f}")

    def classify(self, settings):
        """A whole run on the GPU, and one on the CPU for its accuracy."""
        data = settings.data.load()

        def accuracy(name):
            recurrent.cache_clear()
            result = experiment.run(settings.override({"device": name}), data)
            return result.metrics["phases"]["test"]["accuracy"]

        seconds, ours = self.time(partial(accuracy, "cuda"))
        check = f"accuracy {ours:.2%}; on the CPU {accuracy('cpu'):.2%}"
        row("`mnist_large`, from loaded data to score", "", f"{seconds:.3g}", "", "10 s", check)


def reservoir(units):
    return rcx.ESN(units=units, density=CONNECTIONS / units, leak_rate=LEAK, spectral_radius=RADIUS)


def sparse(units):
    return {"topology": ("erdos_renyi", {"p": CONNECTIONS / units}), "sparse": True}


def compare(work, peer, ours, target, check=""):
    row(work, f"{peer:.3g}", f"{ours:.3g}", f"{peer / ours:.2g}x", target, check)


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def stand_in():
    os.environ["TRITON_INTERPRET"] = "1"
    from rcx._runtime.device import gpu, kernel

    kernel.TILE = 32, 64
    opened = device.OPENED["cuda"] = gpu.Gpu("cpu")
    opened.free_memory, opened.repays = lambda: 2**32, lambda *_, **__: True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    warnings.filterwarnings("ignore", "Sparse")  # PyTorch's notes on resdag's weights
    rehearse = parser.parse_args().rehearse
    if rehearse:
        stand_in()
    bench = Bench(rehearse)
    hardware = "A rehearsal, whose times mean nothing" if rehearse else torch.cuda.get_device_name()
    print(f"{hardware}; PyTorch {torch.__version__}, resdag {resdag.__version__}\n")
    row("work", "resdag (s)", "rcx (s)", "speed-up", "target", "check")
    row(*["---"] * 6)
    images = config.load("mnist", {"scan": "columns", "normalize": False}).data.load().values
    for units in [20] if rehearse else [1000, 4000]:
        bench.states(images[:40] if rehearse else images, units)
    bench.fit(*(1000, 30) if rehearse else (20_000, 4000))
    toy = {"units": 8, "density": 0.25, "input_band": 2, "split.train": 60, "split.test": 20}
    bench.classify(config.load("mnist_large", toy if rehearse else {}))


if __name__ == "__main__":
    try:
        with torch.no_grad():
            main()
    except rcx.RcxError as error:
        sys.exit(str(error))
