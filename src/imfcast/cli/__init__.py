"""The command line. Commands import their work when they run, so that --help answers at once."""

import gc
import os
import sys
import traceback

from imfcast.errors import ImfcastError, InputError
from imfcast.workspace.files import disk_failure
from imfcast.workspace.home import workspace_root


def main() -> None:
    """Exit 0: done. 2: the user's input. 130: interrupted. 1: anything else."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]  # a GBK console lacks some characters
    gc.set_threshold(50_000)  # at the usual 700, collections take a quarter of each import's time
    code = _run()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # All is written and closed; unloading torch, Prefect and MLflow would take a second more.
        os._exit(code)


def _run() -> int:
    try:
        from imfcast.cli.app import app

        app(prog_name="imfcast")
    except SystemExit as request:
        return int(request.code or 0)
    except KeyboardInterrupt:
        return 130
    except ImfcastError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except Exception as error:
        if isinstance(error, OSError) and (cause := disk_failure(error, workspace_root())):
            print(f"Error: {cause}", file=sys.stderr)
        else:
            traceback.print_exc()
        return 1
    return 0
