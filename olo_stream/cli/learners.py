"""`olo learners`: what `model.learner` can name."""

import argparse

from olo_stream.learners.catalogue import BY_BINARY, CATALOGUE, class_of, parameters_of, plugins


def run(options: argparse.Namespace) -> None:
    for name, by_task in CATALOGUE.items():
        print(name)
        for task in by_task:
            learner = class_of(name, task)
            known = parameters_of(learner)
            also = [each for each in BY_BINARY if task == "binary" and known["loss"] == "log" and each not in by_task]
            parameters = ", ".join(f"{key}={default!r}" for key, default in known.items())
            print(f"  {', '.join([task, *also])}: {learner.__name__}({parameters})\n    {learner.guarantee}")
    for name, source in plugins().items():
        print(f"{name}\n  a plugin: {source}")
    print('module:callable\n  any River estimator or pipeline, as in "river.tree:HoeffdingTreeClassifier"')
