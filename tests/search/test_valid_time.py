"""Valid times that are compared mean the same thing."""

import json

import pytest

import rcx
from rcx.cli import main

SHORT = ["lorenz_ngrc", "samples=1400", "--no-plots"]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*words):
        assert main([*words]) == 0
        return " ".join(" ".join(capsys.readouterr()).split())

    return run


@pytest.mark.parametrize(
    ("axis", "longest"), [("data.rho", 80), ("data.seed", 80 * 0.025 * 0.9056)]
)
def test_a_sweep_counts_steps_unless_every_trial_has_an_exponent(axis, longest):
    found = rcx.sweep("lorenz_ngrc", {axis: "27,28", "samples": 1400}, metric="valid_time", jobs=1)
    assert list(found.trials["score"]) == pytest.approx([longest] * 2, rel=0.5)


def test_runs_that_outlast_the_validation_are_said_to_and_ranked_by_error(command):
    printed = command("sweep", *SHORT, "ridge=1e-5,1e-7,1e-6,1e4", "--metric", "valid_time")
    assert printed.count("at least 1.81") == 3
    assert "3 points stayed valid to the end" in printed
    assert rcx.load("runs/latest/best").readout.ridge < 1e-5  # the first to tie


def test_stored_runs_are_compared_in_steps_if_one_has_no_exponent(command, capsys):
    command("run", *SHORT, "horizon=50")
    assert "at least 1.13" in command("show", "runs/latest")
    command("run", *SHORT, "horizon=20", "data.rho=27")
    assert "valid time, in steps at least 50 at least 20" in command("compare", "runs/2*")
    main(["ls", "--sort", "valid_time", "--json"])
    best, _ = json.loads(capsys.readouterr().out)["runs"]
    assert best["phases"]["closed_loop"]["valid_time"] == pytest.approx(50 * 0.025 * 0.9056)


def test_noise_on_the_observations_is_not_counted_as_error():
    keys = {"samples": 6000, "split.train": 4000, "horizon": 200, "delays": 8, "ridge": 1}
    scores = rcx.run("lorenz_ngrc", keys | {"data.noise": 2}).metrics["phases"]["closed_loop"]
    assert scores["valid_time"] > 0.3  # against the noise, the first or second step fails
