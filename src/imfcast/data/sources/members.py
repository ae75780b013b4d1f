"""An index's lists of members over the years, from the data source, kept so that each is asked for once."""

from datetime import date, timedelta

import pandas as pd

from imfcast.data.settings import DataSettings
from imfcast.data.sources.fetch import sources_for
from imfcast.data.sources.source import NotOfferedError, Source
from imfcast.data.sources.store import Download
from imfcast.errors import ServiceError

_STALE = timedelta(days=45)  # stored lists serve during an outage until they are this old
_SHOWN_EVERY = 50


def member_lists(index: str, settings: DataSettings, download: Download) -> pd.DataFrame:
    """Each list that differs from the one before, as rows of date, symbol and name."""
    store, until, failures = download.store, download.until, []
    # baostock's lists are weekly and have names. Tushare's are monthly, so a change shows late.
    for source in reversed(sources_for(settings, store)):
        try:
            with store.lock(f"members-{index}"):
                lists = _brought_up_to_date(source, index, download)
        except (NotOfferedError, ServiceError) as error:
            failures.append(str(error))
        else:
            lists = lists[lists.index <= pd.Timestamp(until)]
            if len(lists):
                return lists.reset_index()
            failures.append(f"{source.title} has no list of them by {until}.")
    raise ServiceError(f"Cannot get the members of {index}. {' '.join(failures)} Or give a file of members.")


def _brought_up_to_date(source: Source, index: str, download: Download) -> pd.DataFrame:
    store, since, until, progress = download.store, download.since, download.until, download.progress
    name = f"{source.title.lower()}-{index}"
    stored, covers = store.read_table("members", name)
    if stored is None or covers["since"] > str(since):
        stored, covers = pd.DataFrame({"symbol": [], "name": []}, pd.DatetimeIndex([], name="date")), {}
    asked = date.fromisoformat(covers["through"]) if covers else None
    first = since if asked is None else asked + source.members_every
    days = [*pd.date_range(first, until, freq=source.members_every, inclusive="left").date, until]
    days = [day for day in days if asked is None or day > asked]
    latest, lists = set(stored["symbol"][stored.index == stored.index.max()]), [stored] if len(stored) else []
    try:
        for count, day in enumerate(days):
            if count % _SHOWN_EVERY == 0 and len(days) > 1:
                progress(f"Members of {index} from {source.title}: {count} of {len(days)} lists")
            found = source.members(index, day)
            if 0 < len(found) < 0.9 * len(latest):
                raise ServiceError(
                    f"{source.title}'s list of {index} for {day} was cut short. Try again later."
                )
            if len(found) and set(found["symbol"]) != latest:
                # A list that appeared after it was last asked for counts from when it was seen.
                start = max(found.index.max(), pd.Timestamp(asked or 0) + pd.Timedelta(days=1))
                lists.append(found.set_axis(pd.DatetimeIndex([start] * len(found), name="date")))
                latest = set(found["symbol"])
            asked = day
    except (NotOfferedError, ServiceError):
        if asked is None or until - asked > _STALE:
            raise
        progress(f"{source.title} does not answer, so the members of {index} are those of {asked}")
    finally:
        stored = pd.concat(lists) if lists else stored
        if days and asked and len(stored):
            store.write_table(
                "members", name, stored, {"since": covers.get("since", str(since)), "through": str(asked)}
            )
    return stored
