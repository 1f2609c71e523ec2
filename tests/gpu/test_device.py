"""Asking for a GPU, and what is sent to it."""

import sys
from pathlib import Path

import numpy as np
import pytest

import rcx
from rcx._runtime import device
from rcx.cli import main
from rcx.errors import ConfigError
from rcx.models.base import Blueprint
from rcx.models.reservoir import ReservoirModel
from rcx.network import pieces
from rcx.search.pool import can_fork


@pytest.fixture
def no_torch(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(device.OPENED, "cuda", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("line", ["run mnist root=absent", "sweep sine_online leak_rate=0.1,0.2"])
def test_commands_name_the_remedy_before_any_work(no_torch, capsys, line):
    assert main([*line.split(), "--device", "cuda"]) == 2
    assert ".[torch]" in capsys.readouterr().err
    assert not list(Path().glob("*/*"))


def test_python_names_the_remedy(no_torch):
    for call in (
        lambda: rcx.run("sine_online", device="cuda"),
        lambda: rcx.Model(rcx.ESN(), rcx.Ridge(), device="cuda"),
        lambda: rcx.load("model.npz", device="cuda"),
    ):
        with pytest.raises(ConfigError, match=r"\.\[torch\]"):
            call()
    with pytest.raises(ConfigError, match="cpu or cuda"):
        rcx.Model(rcx.ESN(), rcx.Ridge(), device="gpu")


@pytest.mark.parametrize(("built", "remedy"), [(True, "nvidia-smi"), (False, "CUDA build")])
def test_torch_without_a_gpu_names_the_remedy(monkeypatch, built, remedy):
    torch = pytest.importorskip("torch")
    monkeypatch.delitem(device.OPENED, "cuda", raising=False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ConfigError, match=f"{remedy}.*--device cpu"):
        rcx.run("sine_online", device="cuda")


def test_a_run_from_a_gpu_predicts_without_one(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("y.csv").write_text("y\n" + "".join(f"{np.sin(t / 3):.4f}\n" for t in range(300)))
    Path("own.yaml").write_text("data: {kind: table, path: y.csv}\nreservoir: {units: 20}")
    assert main(["run", "own.yaml", "--no-plots"]) == 0
    (settings,) = Path("runs").glob("*_own/config.yaml")
    assert "device: cpu" in settings.read_text()
    settings.write_text(settings.read_text().replace("device: cpu", "device: cuda"))
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(device.OPENED, "cuda", raising=False)
    assert main(["predict", "runs/latest", "y.csv"]) == 0
    assert main(["predict", "runs/latest", "y.csv", "--device", "cuda"]) == 2


def test_a_sweep_runs_on_the_gpu_and_never_forks(gpu, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    sent, put = [], gpu.put
    monkeypatch.setattr(gpu, "put", lambda *all: sent.append(1) or put(*all))
    line = "sweep sine_online units=20 ridge=0.1,1 --device cuda --no-plots"
    assert main(line.split()) == 0
    assert sent
    assert not can_fork()


@pytest.mark.parametrize("which", ["stand_in", "real_gpu"])
def test_only_large_work_leaves_the_host(request, which):
    gpu = request.getfixturevalue(which)

    def chosen(units, samples):
        blueprint = Blueprint(rcx.ESN(units=units, topology="ring"), rcx.Ridge(), 0, "cuda")
        return ReservoirModel.untrained(blueprint, 1, 1).device_for(samples, samples, pieces.STEPS)

    assert chosen(200, 5000) is device.HOST
    assert chosen(4000, 20_000) is gpu


def test_a_readout_too_large_for_the_gpu_is_refused(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "free_memory", lambda: 100_000)
    with pytest.raises(ConfigError, match=r"on the GPU.*--device cpu"):
        rcx.Model(rcx.ESN(units=100), rcx.Ridge(), device="cuda").fit(np.eye(200), np.eye(200))


def test_the_stand_in_refuses_to_mix_with_the_host(stand_in):
    array, torch = np.ones(3), stand_in.xp
    tensor = stand_in.put(array)
    for mistake in (
        lambda: tensor + array,
        lambda: array * tensor,
        lambda: np.sqrt(tensor),
        lambda: array.__setitem__(slice(None), tensor),
        lambda: tensor.__setitem__(slice(None), array),
        lambda: tensor.numpy(),
        lambda: torch.zeros(3),
    ):
        with pytest.raises(TypeError, match=r"mixed|unsupported operand"):
            mistake()
    device.host(tensor)[:] = array[:] = 0
    assert tensor.sum() == 3


def test_the_switch_turns_a_skip_into_a_failure(missing, monkeypatch, request):
    if not missing:
        pytest.skip("there is a real GPU")
    monkeypatch.setenv("RCX_REQUIRE_GPU", "1")
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as ended:
        request.getfixturevalue("real_gpu")
    assert ended.type is pytest.fail.Exception


def test_a_missing_c_compiler_names_the_remedy(monkeypatch, tmp_path):
    torch = pytest.importorskip("torch")
    pytest.importorskip("triton")
    monkeypatch.delitem(device.OPENED, "cuda", raising=False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ConfigError, match=r"C compiler.*--device cpu"):
        rcx.run("sine_online", device="cuda")
