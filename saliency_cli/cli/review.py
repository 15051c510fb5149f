from pathlib import Path

import click

from saliency_cli.cli import options
from saliency_cli.errors import UsageError


@click.command("review")
@click.argument("output_directory", metavar="OUT_DIR", type=options.DIRECTORY)
@click.option("--serve", is_flag=True, help="Run a local server, in whose page you can edit.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port of --serve.  [default: 0, which takes a free port]",
)
@click.option(
    "--overwrite", is_flag=True, help="Replace a review.html that saliency did not write."
)
@click.option(
    "--jobs",
    "-j",
    type=int,
    metavar="N",
    help="Worker processes, without --serve.  [default: all cores]",
)
@click.option("--quiet", "-q", is_flag=True, help="Print only the page's URL.")
def run_review_command(
    output_directory: Path,
    serve: bool,
    port: int | None,
    overwrite: bool,
    jobs: int | None,
    quiet: bool,
) -> None:
    """Show each result beside its image, lowest confidence first, and fix the wrong ones.

    OUT_DIR is the --out of an earlier run. With --serve, paint over a mistake or draw a box, and
    that image is redone at once. Later runs into OUT_DIR keep these edits. Without --serve, this
    writes a page that only shows the results.
    """
    from saliency_cli.batch.runner import Runner

    runner = Runner(jobs, None, quiet)
    if serve:
        if overwrite or jobs:
            raise UsageError("--overwrite and --jobs apply only without --serve")
        from saliency_cli.review.server import serve_review

        def report_url(url: str) -> None:
            click.echo(url)
            runner.log_info("Open this URL in a browser. Edits are saved at once; Ctrl-C stops.")

        serve_review(output_directory, port or 0, report_url)
        return
    if port is not None:
        raise UsageError("--port needs --serve")
    from saliency_cli.review.page import PAGE_NAME, write_review_page

    summary = write_review_page(output_directory, runner, overwrite=overwrite)
    runner.log_info(f"{summary} To edit, add --serve. To look, open this in a browser:")
    click.echo((output_directory / PAGE_NAME).resolve().as_uri())
