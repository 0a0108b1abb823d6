"""The `olo` command. Each subcommand is a file with a `run`, imported only when it is called."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from olo_stream.errors import BrokerError, UserError
from olo_stream.process import keep_freed_memory

from .arguments import parser


def _log_to_stderr(with_times: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s" if with_times else "%(message)s"))
    for name in ("olo_stream", "olo_connectors"):
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would spin on the cores that serve predictions.
    gc.set_threshold(200_000, 10, 100)  # A block is many short-lived objects and hardly any cycles.
    keep_freed_memory()
    _log_to_stderr(with_times=(is_worker := options.command == "run"))
    if is_worker:  # Until it has started, and taken over the signals, it has nothing to commit.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        import_module(f"{__name__}.{options.command}").run(options)
    except (UserError, BrokerError) as error:
        print(f"olo: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return 0 if is_worker else 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0
