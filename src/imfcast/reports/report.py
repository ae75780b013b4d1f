"""A finished report: HTML that shows in a notebook, and its figures and tables as files of their own."""

import html
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import pandas as pd

from imfcast.reports.blocks import Block, Columns, Page, Section, Table
from imfcast.reports.charts import Chart
from imfcast.reports.table_files import frame_of, latex_of
from imfcast.reports.terms import Language, Text, phrase, spoken
from imfcast.workspace.outputs import write_table, write_text


class Report(str):
    """The text of the HTML file. As the last value of a notebook's cell, it shows there."""

    _page: Page
    _language: Language
    lead: str | None  # the one chart that stands for it, as an SVG file

    @classmethod
    def of(cls, text: str, page: Page, language: Language, lead: str | None) -> Self:
        report = cls(text)
        report._page, report._language, report.lead = page, language, lead
        return report

    @property
    def figures(self) -> dict[str, str]:
        """Each chart as SVG for print, by its name."""
        from imfcast.reports.figures import figure_of

        charts = {name: block for name, _, block in self._parts() if isinstance(block, Chart)}
        return {name: figure_of(chart, self._language) for name, chart in charts.items()}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table by its name. Numbers are unrounded, and a percentage is a fraction."""
        return {name: frame_of(b, self._language) for name, _, b in self._parts() if isinstance(b, Table)}

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write ``report.html``, each figure as SVG, and each table as CSV and LaTeX.

        Returns
        -------
        list of Path
            The files, which replace any of the same names in ``folder``.

        Examples
        --------
        >>> imfcast.report(table).save("paper/results")
        """
        texts = {"report.html": str(self)} | {f"{name}.svg": svg for name, svg in self.figures.items()}
        for name, title, block in self._parts():
            if isinstance(block, Table):
                texts[f"{name}.tex"] = latex_of(block, title, self._language)
        place = Path(folder).expanduser()
        tables = {f"{name}.csv": table for name, table in self.tables.items()}
        for name, text in texts.items():
            write_text(text, place / name)
        for name, table in tables.items():
            write_table(table, place / name)
        return sorted(place / name for name in (*texts, *tables))

    def __repr__(self) -> str:
        return f"<Report: {spoken(self._page.title, self._language)}>"

    def _repr_html_(self) -> str:
        """In a frame, so that the report's style and script and the notebook's leave each other alone."""
        # Without a base of its own, a link to a symbol's part would load the notebook into the frame.
        page = html.escape(self.replace("<head>", '<head><base href="about:srcdoc">', 1))
        style = "width:100%;height:800px;border:0;resize:vertical"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def _parts(self) -> Iterator[tuple[str, Text, Chart | Table]]:
        """In the order of the page, each with a name that is safe for a file, and its title."""
        found = [*_flattened(self._page.blocks, "", self._page.title)]
        for member in self._page.members:
            found += _flattened(member.blocks, member.title, member.title)
        for number, (title, block) in enumerate(found, 1):
            words = re.findall(r"[a-z0-9]+", spoken(title, "en").lower())
            yield f"{number:02}-{'-'.join(words)[:60]}".rstrip("-"), title, block


def _flattened(
    blocks: Sequence[Block], heading: Text, fallback: Text
) -> Iterator[tuple[Text, Chart | Table]]:
    for block in blocks:
        if isinstance(block, Chart | Table):
            yield phrase(heading, block.title, between=": ") if heading or block.title else fallback, block
        elif isinstance(block, Section):
            yield from _flattened(block.blocks, phrase(heading, block.title, between=": "), fallback)
        elif isinstance(block, Columns):
            yield from _flattened(block.blocks, heading, fallback)
