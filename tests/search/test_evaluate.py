import os
from collections import deque

import psutil
import pytest
import sweep_scores
from joblib import cpu_count

from rcx import experiment
from rcx._runtime import linalg
from rcx.search import evaluate as evaluation
from rcx.search import pool
from rcx.search.batch import Lost, TrialGroup
from rcx.search.evaluate import Evaluator


def evaluate(configs, data, score, jobs=None):
    with Evaluator(configs[0].data, data, score, jobs) as evaluator:
        return evaluator.map(configs)


def varied(config, **axes):
    configs = [config]
    for key, values in axes.items():
        configs = [each.override({key: value}) for each in configs for value in values]
    return configs


def test_readouts_share_one_decomposition_and_each_seed_runs_in_one_stretch(
    tiny, monkeypatch, validations
):
    folds, qr_update = [], linalg.qr_update

    def counted(factor, rows, triangular=False):
        folds.append(not triangular)
        return qr_update(factor, rows, triangular)

    monkeypatch.setattr(linalg, "qr_update", counted)
    configs = varied(tiny, ridge=[1e-14, 1e-13, 1e-12], leak_rate=[0.3, 0.6], seed=[0, 1])
    outcomes = evaluate(configs, tiny.data.load(), experiment.validate, jobs=1)
    assert sum(folds) == 4
    assert [config.seed for config in validations] == [0] * 6 + [1] * 6
    alone = [validations.instead(config, tiny.data.load())["nrmse"] for config in configs]
    assert [outcome.value["nrmse"] for outcome in outcomes] == pytest.approx(alone)


def test_small_work_starts_no_process(tiny):
    outcomes = evaluate(varied(tiny, seed=range(9)), tiny.data.load(), sweep_scores.whereabouts)
    assert {outcome.value["pid"] for outcome in outcomes} == {os.getpid()}


@pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")
def test_slow_work_moves_to_a_pool(tiny, monkeypatch):
    monkeypatch.setattr(evaluation, "WORTH_SPAWNING", 0.3)
    outcomes = evaluate(varied(tiny, seed=range(5)), tiny.data.load(), sweep_scores.slowly)
    here = [outcome.value == os.getpid() for outcome in outcomes]
    assert here == [True, True, False, False, False]


@pytest.mark.parametrize("forking", [pool.can_fork, lambda: False], ids=["as found", "spawned"])
def test_workers_last_from_round_to_round_with_one_thread_and_the_right_data(
    tiny, monkeypatch, forking
):
    monkeypatch.setattr(pool, "can_fork", forking)
    configs = varied(tiny, samples=[300, 400], seed=range(cpu_count()))
    with Evaluator(tiny.data, tiny.data.load(), sweep_scores.whereabouts, jobs=2) as evaluator:
        seen = [outcome.value for _ in range(2) for outcome in evaluator.map(configs)]
    assert [each["steps"] for each in seen] == [config.data.samples for config in configs] * 2
    assert {each["threads"] for each in seen} == {1}
    workers = {each["pid"] for each in seen}
    assert len(workers - {os.getpid()}) == 2
    assert not any(map(psutil.pid_exists, workers))


def test_a_trial_that_kills_its_worker_fails_alone(tiny):
    configs = varied(tiny, ridge=[1, 2, 3, 4]) + varied(tiny, seed=[1], ridge=[5])
    outcomes = evaluate(configs, tiny.data.load(), sweep_scores.dying, jobs=2)
    assert [outcome.value for outcome in outcomes] == [1, None, None, 4, 5]
    assert "died twice (exit code 9)" in outcomes[1].error
    assert [outcome.lost for outcome in outcomes] == [False, True, False, False, False]
    assert outcomes[2].error == "ZeroDivisionError: on purpose"
    assert "in dying" in outcomes[2].trace


def test_a_suspect_that_never_started_is_not_blamed(tiny):
    batch = TrialGroup((), set(), {7: tiny}, sweep_scores.dying, 1, "", suspect=True)
    queue = deque()
    assert evaluation._recover(Lost(batch, "", started=False), {7: tiny}, queue) == []
    assert list(queue) == [batch]


def test_a_worker_killed_from_outside_costs_no_trial(tiny):
    with Evaluator(tiny.data, tiny.data.load(), sweep_scores.slowly, jobs=2) as evaluator:
        outcomes = []
        for _, outcome in evaluator.stream(varied(tiny, seed=range(2), ridge=[1, 2])):
            if not outcomes:
                psutil.Process(outcome.value).kill()
            outcomes.append(outcome)
    assert [outcome.error for outcome in outcomes] == [None] * 4


def test_an_interruption_in_disguise_is_no_failure_of_the_trial(tiny):
    def score(config, data):
        try:
            raise KeyboardInterrupt
        except KeyboardInterrupt as interrupt:
            raise SystemError("returned a result with an exception set") from interrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate([tiny], tiny.data.load(), score)


def test_one_job_and_two_give_the_same_table(sweep):
    line = "tiny.yaml phases=[train,closed_loop] leak_rate=0.2:1:0.4 ridge=1e-10,1e-3 --seeds 2"
    assert sweep(f"{line} --jobs 2").table == sweep(f"{line} --jobs 1").table
