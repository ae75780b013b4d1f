"""What a command has at hand: its settings, its runner, its folder and MLflow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from imfcast.data.instrument import Instrument
from imfcast.data.load import expand, load
from imfcast.data.symbols import is_code
from imfcast.pipeline.plan import Exogenous, read_exogenous
from imfcast.pipeline.runner import Node, Runner, Stage
from imfcast.settings.run import Settings
from imfcast.tracking.store import Store
from imfcast.workspace.home import Workspace

_INGEST = Stage("ingest", load, "Reading bars", lookup=None, local=True)


@dataclass(frozen=True)
class Run:
    command: str
    settings: Settings
    workspace: Workspace
    now: datetime
    folder: Path
    runner: Runner
    tags: dict[str, str]  # of its MLflow runs

    @cached_property
    def store(self) -> Store:
        return Store(self.workspace, self.settings.project)

    @property
    def experiment_name(self) -> str:
        return self.settings.experiment or f"imfcast-{self.command}"

    @cached_property
    def experiment(self) -> str:
        return self.store.experiment(self.experiment_name)

    def ingest(self, spec: str, own: bool = True) -> Node[list[Instrument]]:
        """Start reading a code or a file. `own` is false for an extra's, to which --symbol does not apply."""
        data = self.settings.data if own else self.settings.data.for_extras
        as_of = self.settings.last_backtest_day if self.command == "backtest" else self.settings.as_of
        if self.settings.morning and not own:
            as_of = None  # its bars are joined by the moment they became known, which may be days later
        stage = replace(_INGEST, retries=min(data.retries, 1)) if is_code(spec) else _INGEST
        return self.runner.submit(stage, Path(spec).name, spec, data, self.workspace.bars, self.now, as_of)

    def ingested(self, node: Node[list[Instrument]]) -> list[Instrument]:
        """Wait for it. The stages of its symbols will follow it in the graph."""
        for series in node.result():
            self.runner.sources.setdefault(series.symbol, node)
        return node.result()

    def read_series(self, specs: Sequence[str], own: bool = True) -> list[Instrument]:
        data = self.settings.data if own else self.settings.data.for_extras
        nodes = [self.ingest(spec, own) for spec in expand(specs, data)]
        return [series for node in nodes for series in self.ingested(node)]

    def read_extras(self, models: Sequence[str]) -> Exogenous:
        return read_exogenous(self.settings, models, lambda spec: self.read_series([spec], own=False))
