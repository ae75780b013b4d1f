"""Making sure that the server has every task's record before it is stopped."""

import time

import httpx
from prefect.client.orchestration import get_client
from prefect.runtime import flow_run

from imfcast.tasks.fanout import Fanout

_PATIENCE_SECONDS = 15


def wait_for_task_records(fanout: Fanout) -> None:
    """Tasks report through a queue of events, and a temporary server that stops too soon loses what is in it."""
    finished = {
        "flow_runs": {"id": {"any_": [str(flow_run.id)]}},
        "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}},
    }
    count, moved_at = -1, time.monotonic()
    with get_client(sync_client=True) as client:
        while count < fanout.submitted and time.monotonic() - moved_at < _PATIENCE_SECONDS:
            try:
                latest = client.request("POST", "/task_runs/count", json=finished).json()
            except httpx.HTTPError:
                return  # the work is done, and must not fail for the sake of its records
            if latest != count:
                count, moved_at = latest, time.monotonic()
            time.sleep(0.02 * (count < fanout.submitted))
