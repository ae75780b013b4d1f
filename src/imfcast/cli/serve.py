"""imfcast serve"""

import sys

from imfcast.cli import options


def serve(series: options.Series = None, config: options.Config = None, pairs: options.Set = None) -> None:
    """Run every evening, and serve the Prefect and MLflow UIs, until Ctrl-C."""
    from imfcast.cli.standing import standing_settings
    from imfcast.data.load import expand
    from imfcast.deployments.serve import serve as run
    from imfcast.workspace.home import open_workspace

    settings, parameters = standing_settings(config, series, pairs)
    if series:  # the config's may be corrected while this runs, and these cannot
        expand(settings.watchlist, settings.data)
    print("Starting Prefect and MLflow", file=sys.stderr)
    run(open_workspace(), settings, parameters, lambda line: print(line, flush=True))
