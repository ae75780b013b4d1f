"""Reading bars, which needs the user's files and the workspace, and so stays in the flow's own process."""

from datetime import date, datetime

from imfcast.data.instrument import Instrument
from imfcast.data.load import load
from imfcast.data.settings import DataSettings
from imfcast.tasks.stages import stage
from imfcast.workspace.cache import Cache
from imfcast.workspace.home import Workspace


@stage
def ingest(
    spec: str, settings: DataSettings, workspace: Workspace, now: datetime, as_of: date | None
) -> list[Instrument]:
    found = load(spec, settings, store=workspace.bars, now=now, as_of=as_of)
    cache = Cache(workspace.cache)
    for series in found:  # kept so that the bars behind a run's data fingerprint can be looked up
        path = cache.path(ingest.name, series.bars)
        if cache.load(path, type(series.bars)) is None:
            cache.save(path, series.bars)
    return found
