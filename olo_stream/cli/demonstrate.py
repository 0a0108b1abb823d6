"""`olo demonstrate`: the classic results, drawn on one page."""

import argparse
import logging
from pathlib import Path

from olo_stream import demonstrations
from olo_stream.errors import UserError

log = logging.getLogger(__name__)


def run(options: argparse.Namespace) -> None:
    charts = []
    for demonstration in demonstrations.ALL:
        charts.append(demonstration())
        log.info("%s", charts[-1].title)
    try:
        Path(options.out).write_text(demonstrations.page(charts), encoding="utf-8")
    except OSError as error:
        raise UserError(f"--out {options.out}: {error.strerror}") from None
    print(f"wrote {options.out}")
