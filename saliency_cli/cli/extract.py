import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from saliency_cli.cli import options
from saliency_cli.cli.batch_options import STREAM, add_batch_options, run_batch
from saliency_cli.cli.options import add_setting
from saliency_cli.errors import UsageError
from saliency_cli.log import log_warning

if TYPE_CHECKING:
    from saliency_cli.batch.job import Job, Request
    from saliency_cli.config.schema import Config

_JSON_KEYS = {"image", "outputs", "width", "height", "objects", "confidence", "warning", "hint"}
"""The keys of a record line that --json prints. They are the same on every run."""


def _create_choice(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


@click.command("extract")
@options.add_method_option()
@options.add_network_options
@add_setting(
    "--maps", "extract.maps", type=options.DIRECTORY, help="Cut by these maps, from any tool."
)
@add_setting(
    "--map-pattern", "extract.map_pattern", metavar="PATTERN", help="For --maps, as in '*_RC'."
)
@click.option(
    "--background",
    metavar="WHAT",
    help="transparent, blur, a color, an image file, or keep for a crop of the image itself.  "
    "[default: transparent; white in JPEG]",
)
@add_setting("--shadow", "extract.shadow", is_flag=True, help="Add a soft shadow.")
@add_setting(
    "--size",
    "extract.size",
    multiple=True,
    metavar="WxH",
    help="Frame the object in exactly this many pixels; 1600x leaves the height free. "
    "Repeat it for several files.",
)
@add_setting(
    "--fill", "extract.fill", metavar="FRACTION", help="The object's fraction of the frame: 0.85."
)
@add_setting("--crop", "extract.crop", is_flag=True, help="Crop to the object.")
@add_setting(
    "--margin",
    "extract.margin",
    metavar="X",
    help="A fraction of the object's size.  [default: 0.05]",
)
@add_setting("--aspect", "extract.aspect", metavar="W:H", help="Crop to this shape.")
@add_setting(
    "--objects",
    "extract.objects",
    type=_create_choice("all", "largest", "each"),
    help="`each` writes NAME-1, NAME-2 and so on.  [default: all]",
)
@add_setting(
    "--show",
    "extract.show",
    type=_create_choice("cutout", "mask", "overlay", "background"),
    help="[default: cutout]",
)
@add_setting("--format", "extract.format", metavar="[png|webp|jpeg]", help="[default: png]")
@add_setting(
    "--max-bytes", "extract.max_bytes", metavar="N", help="Lower the quality until a file fits."
)
@add_setting(
    "--rule",
    "extract.rule",
    type=_create_choice("matte", "segments", "pixels", "level"),
    help="Follow the image's edges, cut segments or pixels at twice the mean as the papers do, "
    "or cut at --level.  [default: matte]",
)
@add_setting(
    "--level", "extract.level", metavar="X", help="Cut at this fixed threshold, from 0 to 1."
)
@add_setting("--hard-edges", "extract.hard_edges", is_flag=True, help="No semi-transparent pixels.")
@add_setting(
    "--grow", "extract.grow", metavar="PIXELS", help="Move the edge outward, or inward if negative."
)
@add_setting(
    "--feather", "extract.feather", metavar="PIXELS", help="Fade the edge this far to each side."
)
@add_setting(
    "--outline", "extract.outline", metavar="PIXELS,COLOR", help="A sticker's border: 12,white."
)
@add_setting("--srgb", "extract.srgb", is_flag=True, help="Convert the colors to sRGB.")
@add_setting(
    "--min-confidence",
    "extract.min_confidence",
    metavar="X",
    help="Fail an image whose confidence is under X, from 0 to 1, and write nothing for it.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print boxes, areas and confidence as JSON lines."
)
@add_batch_options("The directory for the cut-outs, or - for stdout.", accepts_stream=True)
def run_extract_command(
    request: Request, background: str | None, as_json: bool, get_config: Callable[..., Config]
) -> None:
    """Cut the salient object out of each image.

    INPUTS are images or directories, and the output mirrors them. Cut-outs that are up to date are
    skipped. For a pipe: saliency extract - < photo.jpg > cutout.png
    """
    from saliency_cli.batch.job import Job
    from saliency_cli.config.loading import parse_background

    job = Job("extract", get_config(**parse_background(background)))

    def report_line(line: dict[str, Any]) -> None:
        if not line["objects"]:
            log_warning(f"{line['image']}: no object found")
        if as_json:
            click.echo(json.dumps({key: line[key] for key in line if key in _JSON_KEYS}))

    inputs = request.inputs
    if STREAM not in (*inputs, request.out):
        run_batch(job, request, report_line)
        return
    if len(inputs) != 1 or request.out != STREAM or as_json or request.dry_run:
        raise UsageError("- takes one image to standard output, without --json or --dry-run")
    report_line({"image": str(inputs[0]), **_extract_to_stdout(inputs[0], job)})


def _extract_to_stdout(path: Path, job: Job) -> dict[str, Any]:
    """Write the cut-out of `path`, or of standard input for `-`, and return its metadata."""
    from saliency_cli.api import find_hint
    from saliency_cli.batch.execute import load_models
    from saliency_cli.io.image import ImageLoader
    from saliency_cli.pipeline import extract_cutouts

    settings = job.config.extract
    if sys.stdout.isatty():
        raise UsageError("standard output is a terminal; send it to a file with > cutout.png")
    if settings.objects == "each" or settings.sizes[1:] or settings.maps or job.config.priors.maps:
        raise UsageError(
            "a pipe takes neither --objects each, a second --size, --maps nor --prior-maps"
        )
    if path != STREAM and not path.exists():
        raise UsageError(f"{path}: no such file")
    model, source = load_models(job), sys.stdin.buffer if path == STREAM else path
    hint = find_hint(source, job.config.input.hints)
    loader = ImageLoader(source, job.config.input.max_megapixels)
    cutouts = extract_cutouts(loader, job.config, model, hint)
    (content,) = cutouts.files().values()
    if "warning" in cutouts.facts:
        log_warning(f"{path}: {cutouts.facts['warning']}")
    click.echo(content, nl=False)
    return cutouts.facts
