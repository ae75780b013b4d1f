"""The rows that one fit may see, and their division by date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from imfcast.arrays import Floats, Ints
from imfcast.panel.requirements import LEAD
from imfcast.panel.rows import Rows
from imfcast.settings.recipe import Recipe

_BLOCK_ENDS = (0.6, 0.8)


@dataclass(frozen=True)
class Sample:
    """Nothing in a sample was unknown on `cutoff`. Each symbol's first LEAD rows are only looked back on.

    Networks train up to `train_end` and stop early on the rows up to `stop_end`. The rest is held out.
    """

    rows: tuple[Rows, ...]
    recipe: Recipe
    train_end: date
    stop_end: date
    cutoff: date

    def until(self, day: date) -> "Sample":
        known = [rows.known_on(day) for rows in self.rows]
        return replace(self, rows=tuple(rows for rows in known if len(rows) > LEAD), cutoff=day)

    def with_model(self, name: str) -> "Sample":
        return replace(self, recipe=self.recipe.model_copy(update={"model": name}))

    def stack(self, values: Callable[[Rows], Floats]) -> Floats:
        """Some values of every symbol's origins, end to end."""
        return np.concatenate([values(rows)[LEAD:] for rows in self.rows])

    def block(self, after: date | None, until: date) -> list[tuple[Rows, Ints]]:
        """Each symbol's usable origins between two dates, with the targets that arrive later hidden."""
        blocks = []
        for rows in self.until(until).rows:
            index = usable_origins(rows, self.recipe)
            index = index[index >= (rows.position(after) if after else 0)]
            blocks += [(rows, index)] if index.size else []
        return blocks


def usable_origins(rows: Rows, recipe: Recipe) -> Ints:
    index = np.arange(LEAD, len(rows))
    return index if recipe.is_baseline else index[np.isfinite(rows.tails[LEAD:, 0, -1])]


def take_sample(pool: Sequence[Rows], recipe: Recipe, cutoff: date) -> Sample:
    """Each symbol's latest origins up to `cutoff`, whatever more the rows hold on either side."""
    taken = []
    for rows in pool:
        rows = rows[max(0, rows.position(cutoff) - recipe.training.origins - LEAD) :].known_on(cutoff)
        taken.append(_without_lead_components(rows))
    origins = np.sort(np.concatenate([rows.origins[usable_origins(rows, recipe)] for rows in taken]))
    train_end, stop_end = (origins[int(share * len(origins))].item() for share in _BLOCK_ENDS)
    return Sample(tuple(taken), recipe, train_end, stop_end, cutoff)


def _without_lead_components(rows: Rows) -> Rows:
    """They are never read, and a backtest has them where a forecast does not: equal samples share a cache."""
    tails, changes = rows.tails.copy(), rows.outcomes.changes.copy()
    tails[:LEAD] = changes[:LEAD] = np.nan
    return replace(rows, tails=tails, outcomes=replace(rows.outcomes, changes=changes))
