"""A page as one HTML file, and a chart as one SVG file. Neither needs anything outside itself."""

from collections.abc import Collection, Iterable
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from imfcast import __version__
from imfcast.data.symbols import is_mainland
from imfcast.reports.blocks import MOST_IN_FULL, Cell, Page
from imfcast.reports.charts import Chart
from imfcast.reports.readouts import legend_of, readouts_of
from imfcast.reports.report import Report
from imfcast.reports.svg import drawing, height_of, sparkline
from imfcast.reports.terms import Language, spoken


def red_is_up(symbols: Iterable[str], language: Language) -> bool:
    """One rule for a whole page. Mainland terminals show every market so; Hong Kong's own show green for up."""
    return language == "zh" or any(map(is_mainland, symbols))


def html_of(page: Page, language: Language, symbols: Collection[str], lead: Chart | None = None) -> Report:
    template = _environment(language).get_template("page.html")
    text = template.render(
        page=page, red_is_up=red_is_up(symbols, language), brief=len(page.members) > MOST_IN_FULL
    )
    return Report.of(text, page, language, svg_of(lead, language, symbols) if lead else None)


def svg_of(chart: Chart, language: Language, symbols: Iterable[str]) -> str:
    template = _environment(language).get_template("chart.svg")
    return template.render(chart=chart, red_is_up=red_is_up(symbols, language))


@cache
def _environment(language: Language) -> Environment:
    environment = Environment(
        loader=PackageLoader("imfcast.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.globals.update(language=language, version=__version__)
    environment.tests["cell"] = lambda value: isinstance(value, Cell)
    environment.filters.update(
        say=partial(spoken, language=language),
        kind=lambda block: type(block).__name__,
        drawing=partial(drawing, language=language),
        readouts=partial(readouts_of, language=language),
        height=height_of,
        legend=legend_of,
        sparkline=sparkline,
    )
    return environment
