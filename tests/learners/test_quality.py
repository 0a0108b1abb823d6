"""Auto with no settings against River's and Vowpal Wabbit's defaults, as `benchmarks/quality.py` measures them."""

import pytest

from benchmarks import quality

BETTER_DEFAULT = {
    "sms": 0.1131,
    "spambase": 0.2881,
    "nebraska": 0.4733,
    "australia": 0.3247,
    "elec2": 0.4162,
    "seattle": 9.7288,
    "flights": 269.44,
}


@pytest.mark.parametrize("name", BETTER_DEFAULT)
def test_auto_beats_both_peers_defaults(name, data):
    stream = quality.load(name, data)
    assert quality.progressive_loss(stream, quality.auto(stream)) < BETTER_DEFAULT[name]
