"""The main job, from checking its inputs to publishing its result."""

import os
from typing import Any

from edgelift.compute import map_threads
from edgelift.data import account, publish, readers, storage
from edgelift.data.graph import Graph, load
from edgelift.data.storage import PathLike
from edgelift.errors import EdgeliftError, require
from edgelift.pipeline.engine.block_store import Work
from edgelift.pipeline.inputs import UPLOADS, Data, Inputs, Source, adopt_beam_options
from edgelift.pipeline.manifest import collect, run_metadata_of
from edgelift.pipeline.settings import RunOptions, Settings
from edgelift.transforms import encoders


@RunOptions.as_keywords
def run(interactions: Data, out: PathLike, **options: Any) -> Graph:
    """Build the augmented graph in the folder `out`, and return it.

    Each input is a path, a pattern, a pandas, Polars or Arrow table, or a list of those. The options are
    those of `edgelift run` (docs/settings.md); one left out or None comes from `config`, else its default.
    Raises `EdgeliftError` on bad input, leaving an earlier result in `out` as it was.
    """
    return replace_result(interactions, out, RunOptions.resolved(options))[0]


def replace_result(
    interactions: Data, out: PathLike, settings: RunOptions
) -> tuple[Graph, dict[str, Any] | None]:
    """`run` with checked options. Also returns the manifest of the result that was in `out` before."""
    out = os.fspath(out)
    adopt_beam_options(settings)
    if settings.labeller == "kgpl":
        require("torch", "train", "--labeller kgpl")
    spec = encoders.resolve(settings.encoder, settings.encoder_prefix) if settings.encoder else None
    inputs = Inputs.find(interactions, settings, out)

    with publish.claim(out, "run") as folder:
        work = Work.of(out, settings.runner, settings.workers)
        previous = _previous_manifest(out)
        has_text = _has_text(inputs, settings)
        if not has_text or inputs["vectors"] or not settings.uses_vectors:
            spec = None
        elif spec is None:
            spec = encoders.resolve(settings.encoder_name, settings.encoder_prefix)
        run_metadata = run_metadata_of(inputs, settings, spec)
        if not _is_current(folder, work, run_metadata["fingerprint"]):
            manifest, files = _build(work, inputs, settings, has_text, spec, run_metadata)
            if previous and not settings.force:
                _check_not_shrunk(out, previous, manifest)
            folder.publish(files, manifest)
            work.prune(manifest["stages"], UPLOADS)
        return load(out), previous


def _previous_manifest(out: str) -> dict[str, Any] | None:
    try:
        return load(out).manifest
    except EdgeliftError:
        return None


def _check_not_shrunk(out: str, old: dict[str, Any], new: dict[str, Any]) -> None:
    """A night's broken export must not replace a sound result. Only settings that both have count."""
    before, after = (manifest["edges"].get("interaction", 0) for manifest in (old, new))
    if 2 * after < before and all(
        new["settings"].get(name, value) == value for name, value in old["settings"].items()
    ):
        rows = new["rows"]["interactions"]
        dropped = account.reasons(
            {why: count for why, count in rows["dropped"].items() if why != "merged_duplicate"}
        )
        raise EdgeliftError(
            f"This run has {after:,} interactions, under half of the {before:,} that {out} has from the same "
            f"settings, so that result is kept. {rows['read']:,} rows were read"
            f"{f'; dropped {dropped}' if dropped else ''}. Check the input, or give --force."
        )


def _has_text(inputs: Inputs, settings: Settings) -> bool:
    """Whether items can have text, judged from headers alone, so that a run without any needs no model."""
    if inputs["items"] and settings.text != "reviews":
        return True
    sources = inputs["interactions"] if settings.text != "metadata" else []
    columns = {str(role): name for role, name in settings.columns.items()}

    def has_reviews(source: Source) -> bool:
        return readers.has_reviews(source.open(), columns, settings.encoding)

    return any(map(has_reviews, sources[:1])) or any(map_threads(has_reviews, sources[1:], storage.TRANSFERS))


def _is_current(folder: publish.Folder, work: Work, wanted: str) -> bool:
    """Whether the folder already holds this very result, undamaged."""
    manifest = folder.receipt() or {}
    return (
        manifest.get("fingerprint") == wanted
        and not folder.changed(manifest)
        and all(work.finished_stage(key, checksum) for key, checksum in manifest["stages"].items())
    )


def _build(
    work: Work,
    inputs: Inputs,
    settings: RunOptions,
    has_text: bool,
    spec: encoders.EncoderSpec | None,
    run_metadata: dict[str, Any],
) -> tuple[dict[str, Any], dict[str, str]]:
    """Run the stages. Returns the manifest, and where each file of the result is stored."""
    # Beam and the compiled kernels take a second or two to import, which a run with nothing to do is spared.
    from edgelift.pipeline.engine import runners
    from edgelift.pipeline.plan import plan
    from edgelift.pipeline.stages.embed import PlacedEncoder
    from edgelift.transforms.semantic import check_index

    check_index(settings.index)
    elsewhere = settings.runner != "local"
    model = PlacedEncoder.placed(spec, work, elsewhere) if spec else None
    goals = plan(inputs.placed(work, elsewhere), settings, has_text, model)
    if settings.report:
        from edgelift.pipeline.stages.report import report_stage

        goals = [*goals, report_stage(goals, run_metadata)]
    runners.execute(goals, work, settings.runner, settings.workers, settings.beam_options, settings.quiet)
    return collect(work, goals, run_metadata)
