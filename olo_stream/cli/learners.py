"""`olo learners`: what `model.learner` can name."""

import argparse

from olo_stream.engine.models import parameters_of
from olo_stream.learners import CATALOGUE


def run(options: argparse.Namespace) -> None:
    for name, by_task in CATALOGUE.items():
        print(f"{name}\n  guarantee:  {next(iter(by_task.values())).guarantee}")
        for task, learner in by_task.items():
            parameters = ", ".join(f"{key}={default!r}" for key, default in parameters_of(learner).items())
            print(f"  {task + ':':11} {learner.__name__}({parameters})")
    print('module:callable\n  any River estimator or pipeline, as in "river.tree:HoeffdingTreeClassifier"')
