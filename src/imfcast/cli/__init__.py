"""The command line. Commands import their work when they run, so that --help answers at once."""

import errno
import os
import sys
import traceback

from imfcast.errors import ImfcastError, InputError


def main() -> None:
    """Exit 0: done. 2: the user's input. 130: interrupted. 1: anything else."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]  # a GBK console lacks some characters
    code = _run()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(
            code
        )  # all is written and closed; unloading torch, Prefect and MLflow would take a second more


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
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            print(
                "Error: The disk is full. Free some space; the workspace's cache is safe to delete.",
                file=sys.stderr,
            )
        else:
            traceback.print_exc()
        return 1
    return 0
