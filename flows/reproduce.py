"""A paper's experiment as written, beside naive and the leak-free model."""

from prefect import flow

from imfcast.papers.catalogue import paper_of, study_period
from imfcast.results import Reproduction, Saved
from imfcast.runs.reproduction import reproduction_of
from imfcast.settings.run import Settings
from imfcast.tasks.context import FLOW_OPTIONS, start_run
from imfcast.tasks.saving import save_reproduction


@flow(name="imfcast-reproduce", **FLOW_OPTIONS)
def reproduce(settings: Settings) -> tuple[Reproduction, Saved]:
    """Run the paper that `settings.reproduce` names. Its models look ahead, and are labelled so."""
    paper = paper_of(settings)
    with start_run("reproduce", settings.model_copy(update={"as_of": paper.end})) as run:
        series = study_period(run.read_series([settings.reproduce.series or paper.symbol]), paper)
        result = reproduction_of(run.runner, series, settings)
        return result, save_reproduction(run, result, series)
