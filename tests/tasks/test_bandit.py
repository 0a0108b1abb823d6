import numpy as np
import pytest

from tests.support import streams, tasks
from tests.support.driver import EVENTS, LABELS, Driver, settings

MEANS = {"a": 0.2, "b": 0.6, "c": 0.4}


def bandit(**keys):
    return Driver(settings("bandit", **{"model__params__arms": list(MEANS), "labels__wait": "10ms"} | keys))


@pytest.mark.parametrize("learner", ["Auto", "Exp3", "UCB1", "river.bandit:EpsilonGreedy"])
def test_with_only_clicks_reported_the_interval_covers_the_true_regret_and_a_challenger_is_judged(learner):
    params = {"model__params__epsilon": 0.1, "model__params__seed": 1} if ":" in learner else {}
    driver = bandit(
        model__learner=learner, labels__default=0, challengers={"other": {"learner": "TsallisINF"}}, **params
    )
    clicks = dict(zip(MEANS, np.random.default_rng(0).random((3, 4000)) < np.c_[list(MEANS.values())], strict=True))
    for start in range(0, 4000, 50):
        driver.step({EVENTS: [(start, {"id": t}) for t in range(start, start + 50)]})
        driver.step(
            {
                LABELS: [
                    (start + 1, {"id": p["id"], "y": 1})
                    for p in driver.predictions[-50:]
                    if clicks[p["prediction"]][p["id"]]
                ]
            }
        )
        driver = driver.restart() if start == 2000 else driver
    record = driver.finish().shard.final_regret()
    earned = sum(clicks[p["prediction"]][p["id"]] for p in driver.predictions)
    assert (
        record.loss == 4000 - earned and record.best == "b" and not record.exact and not record.counts["model_errors"]
    )
    assert record.regret_low <= clicks["b"].sum() - earned <= record.regret_high and earned > 2000
    assert ("no arm's mean reward changes" in record.estimation) == (learner not in ("Auto", "Exp3"))
    assert record.challengers["other"].rounds == 4000 and (driver.predictions[0]["probability"] is None) == (
        ":" in learner
    )


@pytest.mark.parametrize(("combine", "reward"), [("first", 2), ("last", 3), ("sum", 6), (None, 2)])
def test_several_rewards_combine_and_one_out_of_range_is_refused(combine, reward):
    driver = bandit(labels__combine=combine, labels__range=[-10, 10])
    driver.step(
        {
            LABELS: [(0, {"id": 1, "y": 2}), (2, {"id": 1, "y": 1}), (3, {"id": 1, "y": 11}), (4, {"id": 1, "y": 3})],
            EVENTS: [(1, {"id": 1})],
        }
    )
    assert driver.finish().shard.final_regret().metrics["reward"] == pytest.approx(reward)
    assert [letter["offset"] for letter in driver.dead] == [2] and "labels.range" in driver.dead[0]["reason"]


@pytest.mark.parametrize(
    "arms",
    [["x", "y"], [7, 8], "x|y", [{"id": "x", "price": 2}, {"id": "y"}], {"x": {"price": 2}, "y": {"price": 3}}],
    ids=str,
)
def test_arms_come_with_the_event_in_any_spelling(arms):
    driver = bandit(model__params__arms=None, model__learner="Exp3")
    driver.step(
        {
            EVENTS: [(0, {"id": t, "arms": arms}) for t in range(40)]
            + [(0, {"id": "none"}), (0, {"id": "empty", "arms": []})]
        }
    )
    assert {each["prediction"] for each in driver.predictions} == ({7, 8} if arms == [7, 8] else {"x", "y"})
    assert ["'arms'" in driver.dead[0]["reason"], "0 arms" in driver.dead[1]["reason"]] == [True, True]


@pytest.mark.parametrize(
    "learner",
    [
        [],
        [
            "--set",
            "model.learner=SquareCB",
            "--set",
            "model.params.regressor=river.linear_model:BayesianLinearRegression",
        ],
    ],
)
def test_a_file_of_classes_is_a_bandit_with_exact_regret(learner, replay, tmp_path):
    events, labels = tasks.stream("multiclass", 600)
    path = streams.write_jsonl(
        tmp_path / "s.jsonl", [event | {"y": y} for event, y in zip(events, labels, strict=True)]
    )
    done = replay(path, "--set", "task=bandit", "--delay", "10", *learner)
    assert done.last["loss"] == sum(each["prediction"] != y for each, y in zip(done.predictions, labels, strict=True))
    assert (
        done.last["exact"] and done.last["comparator_loss"] == 600 - max(map(labels.count, labels)) > done.last["loss"]
    )
