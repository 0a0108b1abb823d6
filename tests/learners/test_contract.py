"""What holds for every learner."""

import copy
import pickle

import numpy as np
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

from olo_stream import learners
from olo_stream.engine import snapshot
from olo_stream.kernels import slots
from tests.support import streams

CLASSES = [each for by_task in learners.CATALOGUE.values() for each in by_task.values()]


def decide(model, x):
    return model.score_one(x) if isinstance(model, learners.KernelClassifier) else model.predict_one(x)


@pytest.mark.parametrize("model", [*(each() for each in CLASSES), learners.OGDClassifier(loss="hinge")], ids=str)
def test_passes_rivers_checks(model):
    checks.check_estimator(model)


@pytest.mark.parametrize("learner", CLASSES)
def test_a_restored_learner_goes_on_as_if_unbroken(learner):
    unbroken, broken = learner(text=["note"]), learner(text=["note"])
    for i, (x, y) in enumerate(zip(*streams.mixed(300), strict=True)):
        if i % 41 == 0:
            captured, broken = snapshot.capture(broken.state()), broken.clone()
            broken.load(snapshot.restore(captured.root, captured.new))
        if i % 53 == 0:
            broken = pickle.loads(pickle.dumps(broken))
        assert decide(broken, x) == decide(unbroken, x)
        broken.learn_one(x, y)
        unbroken.learn_one(x, y)


@pytest.mark.parametrize("learner", CLASSES)
def test_predicting_changes_nothing_that_is_learned(learner):
    quiet, asked = learner(), learner()
    for x, y in zip(*streams.mixed(100), strict=True):
        decide(asked, x | {"never learned": 1.0})
        quiet.learn_one(x, y)
        asked.learn_one(x, y)
    for name, array in quiet.state().items():
        np.testing.assert_array_equal(array, asked.state()[name])


@pytest.mark.parametrize("learner", CLASSES)
@pytest.mark.parametrize("wild", [float("inf"), float("nan"), 1e200, 10**400])
def test_a_wild_feature_is_missing_and_a_wild_label_is_refused(learner, wild):
    model = learner()
    for a in (1.0, 2.0, 3.0):
        model.learn_one({"a": a, "b": a}, 1)
    twin = copy.deepcopy(model)
    model.learn_one({"a": wild, "b": 1.0}, 0)
    twin.learn_one({"b": 1.0}, 0)
    with pytest.raises(ValueError, match="label"):
        model.learn_one({"a": 1.0}, wild)
    assert decide(model, {"a": 1.0, "b": 2.0}) == decide(twin, {"a": 1.0, "b": 2.0})


def test_a_million_distinct_tokens_do_not_grow_the_model_without_end():
    model = learners.OGDClassifier(text=["t"])
    for i in range(100):
        model.learn_one({"t": " ".join(map(str, range(10_000 * i, 10_000 * (i + 1))))}, i % 2)
    for i in range(400):
        model.learn_one({"t": "late" if i % 2 else "early"}, i % 2)
    assert len(model.state()["keys"]) <= slots.OWN_SLOTS + slots.BUCKETS
    assert model.score_one({"t": "late"}) > 0.9 > 0.1 > model.score_one({"t": "early"})


def test_works_in_a_river_pipeline_and_evaluation():
    pipeline = preprocessing.OneHotEncoder(drop_zeros=True) | learners.AutoClassifier()
    assert evaluate.progressive_val_score(datasets.Phishing(), pipeline, metrics.Accuracy()).get() > 0.88
