"""An evening in a process of its own, which is killed, or runs out of disk, at a chosen call."""

import os
import pkgutil
import resource
import signal

import torch._dynamo  # noqa: F401  # imported once, before the forks, because it takes seconds
from prefect.settings import PREFECT_API_URL, temporary_settings

import imfcast.models.training  # noqa: F401
from operations.desk import run_evening


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    """From now on no file takes a byte more, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def kill_inside_the_transaction():
    record = pkgutil.resolve_name("imfcast.operations.record:Record")
    write = record.write

    def one_row(self, statement, rows):
        write(self, statement, rows[:1])
        kill()

    record.write = one_row


def evening(environment, api, settings, now, stage=None, mishap=None):
    """`mishap` happens just before the first call of `stage`, which is named as module:attribute."""
    os.environ.update(environment)
    if stage:
        owner, _, name = stage.replace(":", ".").rpartition(".")
        owner = pkgutil.resolve_name(owner)
        original = getattr(owner, name)

        def spoiled(*arguments, **options):
            mishap()
            return original(*arguments, **options)

        setattr(owner, name, spoiled)
    with temporary_settings({PREFECT_API_URL: api}):
        failures = run_evening(settings, now).failures
    os._exit(1 if failures else 0)
