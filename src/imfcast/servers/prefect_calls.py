"""What an evening asks of Prefect's server: a token, a notification block, and another try."""

import os
from datetime import datetime

from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.blocks.system import Secret
from prefect.client.orchestration import get_client
from prefect.runtime import deployment, flow_run
from prefect.states import Scheduled

from imfcast.errors import ServiceError, SettingsError
from imfcast.operations import notification


def take_token(block: str | None) -> None:
    if block:
        try:
            secret = Secret.load(block, _sync=True)  # type: ignore[call-arg]
        except ValueError:
            raise SettingsError(f"Prefect has no Secret block {block}. Correct daily.token_block.") from None
        os.environ["TUSHARE_TOKEN"] = str(secret.get())  # type: ignore[union-attr]


def send_to_block(slug: str | None, title: str, text: str) -> None:
    if not slug:
        return
    try:
        block = Block.load(slug, _sync=True)  # type: ignore[call-arg]
    except ValueError:
        block = None
    if not isinstance(block, NotificationBlock):
        raise SettingsError(f"Prefect has no notification block {slug}. Correct daily.notify_block.")
    try:
        with block.raise_on_failure():
            for heading, part in notification.in_parts(title, text, notification.SMALLEST_LIMIT):
                block.notify(part, heading, _sync=True)  # type: ignore[call-arg,unused-coroutine]
    except Exception as error:  # its text would hold the block's URL
        raise ServiceError(
            f"The block {slug} failed with {type(error).__name__}. Check its settings."
        ) from None


def try_again(when: datetime | None) -> None:
    """Schedule this deployment once more. Under cron or the Task Scheduler, that is their job."""
    if when is None or deployment.id is None:
        return
    with get_client(sync_client=True) as client:
        this = client.read_flow_run(flow_run.id)
        client.create_flow_run_from_deployment(
            deployment.id,
            parameters=this.parameters,
            state=Scheduled(scheduled_time=when),
            name=f"another try at {when:%H:%M}",
            idempotency_key=f"{deployment.id} {when.isoformat()}",
        )
