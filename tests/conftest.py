import json
import logging
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("OLO_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"OLO_NO_SKIPS is set, and this was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("OLO_DATA"):
        pytest.skip("OLO_DATA does not name the folder of real streams")
    return Path(os.environ["OLO_DATA"]).resolve()


@pytest.fixture(autouse=True)
def private_key_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def olo(capsys):
    """Runs the command in this process."""
    from olo_stream.cli import main

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main([str(each) for each in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    yield run
    for name in ("olo_stream", "olo_connectors"):
        logging.getLogger(name).handlers.clear()  # They write to this test's captured stream.


@pytest.fixture
def replay(olo, tmp_path):
    """Runs `olo replay`, which must succeed, and reads what it wrote."""

    def run(path, *arguments):
        folder = tmp_path / "replayed"
        done = olo("replay", path, "--out", folder, "--json", *arguments)
        assert done.code == 0, done.err
        lines = {
            name: (folder / f"{name}.jsonl").read_bytes().splitlines() for name in ("predictions", "regret", "dead")
        }
        read = {name: list(map(json.loads, each)) for name, each in lines.items()}
        return SimpleNamespace(last=json.loads(done.out), err=done.err, folder=folder, **read)

    return run
