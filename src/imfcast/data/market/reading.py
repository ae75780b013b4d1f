"""Where a market's members and bars are found: in a Qlib folder, in tables, or at the data source."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path

from imfcast.data.adjustment import HeldBackError
from imfcast.data.assembly import NoBarsError, assemble
from imfcast.data.files.sheet import SUFFIXES
from imfcast.data.instrument import Instrument
from imfcast.data.market.members import INDEX_OF, PARTS_OF, Members, from_lists, read_members, united
from imfcast.data.market.qlib import QlibFolder, is_qlib
from imfcast.data.market.tables import table_quotes
from imfcast.data.quotes import Quotes
from imfcast.data.settings import DataSettings
from imfcast.data.sources.store import Download
from imfcast.data.symbols import kind_of
from imfcast.errors import DataError, Notice, ServiceError, SettingsError

Spec = str | os.PathLike[str]


@dataclass(frozen=True)
class MarketReader:
    bars: Spec | None  # None: the data source
    settings: DataSettings
    now: datetime
    as_of: date | None = None
    download: Download | None = None

    @property
    def _path(self) -> Path | None:
        if self.bars is None:
            return None
        path = Path(os.path.expanduser(self.bars)).absolute()  # noqa: PTH111
        if not os.path.exists(path):  # noqa: PTH110
            raise DataError(f"There is no file or folder {self.bars}. Give a Qlib folder, or tables of bars.")
        return path

    def members(self, spec: Spec) -> Members:
        """Of a file, or of an index by name: from the list that lies with the bars, else from the source."""
        if file := self._members_file(spec):
            return read_members(file, self.settings)
        name = str(spec).lower()
        if name not in INDEX_OF:
            raise DataError(
                f"There is no file {spec}. Give a file of members, or one of {', '.join(INDEX_OF)}."
            )
        if name in PARTS_OF:
            return united(name, [self.members(part) for part in PARTS_OF[name]])
        return self._members_from_source(name)

    def check(self, spec: Spec) -> None:
        """Raise what is wrong with the paths or with these members, without calling the source."""
        if self._members_file(spec) or str(spec).lower() not in INDEX_OF:
            self.members(spec)

    def _members_file(self, spec: Spec) -> Path | None:
        path, name = self._path, str(spec).lower()
        candidates = [] if name in INDEX_OF else [Path(os.path.expanduser(spec))]  # noqa: PTH111
        if path and is_qlib(path):
            candidates.append(path / "instruments" / f"{name}.txt")
        elif path and name in INDEX_OF:
            candidates += [
                folder / f"{name}{suffix}" for folder in (path, path.parent) for suffix in SUFFIXES
            ]
        return next((file for file in candidates if os.path.isfile(file)), None)  # noqa: PTH113

    def series(self, members: Members, specs: Collection[Spec]) -> tuple[list[Instrument], list[Notice]]:
        """The checked bars of the members that have any, and of the indices that lie with them."""
        path, symbols = self._path, members.symbols
        if path is None:
            return self._bars_from_source(members, specs)

        def wanted(symbol: str) -> bool:
            return symbol in symbols or kind_of(symbol) == "index"

        if is_qlib(path):
            folder = QlibFolder(path)
            return self._checked(folder.quotes(symbol) for symbol in folder.symbols if wanted(symbol))
        lists = {file.resolve() for spec in (*specs, *INDEX_OF) if (file := self._members_file(spec))}
        return self._checked(table_quotes(path, wanted, self.settings, lists))

    def _checked(self, found: Iterable[Quotes]) -> tuple[list[Instrument], list[Notice]]:
        """A fault in one stock does not stop the market: it is left out, or for a wild last bar, that day is."""
        pool, notices, refusals = [], list[Notice](), []
        for quotes in found:
            until = self.as_of
            while True:
                try:
                    pool.append(assemble(quotes, self.settings, self.now, until))
                    notices += pool[-1].notices
                except HeldBackError as error:
                    notices.insert(0, error.notice)
                    until = error.day - timedelta(days=1)
                    continue
                except NoBarsError:
                    pass
                except DataError as error:
                    refusals.append(error)
                    notices.insert(
                        0, Notice(f"{quotes.symbol} is left out. {error}", f"{quotes.symbol} 未纳入。{error}")
                    )
                break
        if len(refusals) > len(pool):
            raise refusals[0]
        return pool, notices

    def _members_from_source(self, name: str) -> Members:
        if (download := self.download) is None:
            raise SettingsError(
                f"There is no list of {name}'s members with the bars. Give a file of members."
            )
        from imfcast.data.sources.members import member_lists

        return from_lists(name, member_lists(name, self.settings, download))

    def _bars_from_source(
        self, members: Members, specs: Collection[Spec]
    ) -> tuple[list[Instrument], list[Notice]]:
        if (download := self.download) is None:
            raise SettingsError("No bars were given. Give a Qlib folder, or a file or folder of tables.")
        from imfcast.data.sources.fetch import fetch
        from imfcast.data.sources.whole_market import market_quotes

        quotes, outages = market_quotes(members.symbols, self.settings, download)
        pool, notices = self._checked(quotes)
        # The benchmark of a file of members is the CSI 300.
        for index in dict.fromkeys(INDEX_OF.get(str(spec).lower(), INDEX_OF["csi300"]) for spec in specs):
            try:
                pool.append(fetch(index, self.settings, download.store.root, self.now, self.as_of))
            except (DataError, ServiceError) as error:
                notices.append(Notice(f"The index {index} is missing. {error}", f"未能获取指数 {index}。"))
        return pool, [*outages, *notices]
