"""`eval`: the scores of a model, or of any line layer, on labelled sites."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from sidewalkmapper.datasets.archives import dataset_folder
from sidewalkmapper.datasets.layouts import SPLITS, Opener, find_sites
from sidewalkmapper.datasets.site import Site
from sidewalkmapper.errors import SidewalkMapperError
from sidewalkmapper.evaluation.overlap import near
from sidewalkmapper.evaluation.prediction import Prediction
from sidewalkmapper.evaluation.report import Tallies, compare, summarise
from sidewalkmapper.evaluation.scores import Tally
from sidewalkmapper.files import atomic, check_output
from sidewalkmapper.formats.network_reader import our_layers
from sidewalkmapper.formats.picture import write_picture
from sidewalkmapper.formats.reading import Layer, read_layer
from sidewalkmapper.network.graph import Graph
from sidewalkmapper.policy.model_file import shipped_model
from sidewalkmapper.tracing.rollout_settings import PAPER_ROLLOUT, RolloutSettings, at_quality

Protocol = Literal["proposed", "paper"]
Predictor = Callable[[Site, int], Prediction]

LABELS = {
    "proposed": "seeds proposed from the image",
    "paper": "the paper's: one ground-truth seed in each 100 m scene",
    "predictions": "given lines",
}


def evaluate(
    dataset: str | Path,
    *,
    model: str | Path | None = None,
    predictions: str | Path | None = None,
    against: str | Path | None = None,
    protocol: Protocol = "proposed",
    split: str | None = None,
    runs: int = 1,
    roads: bool = False,
    quality: str = "balanced",
    top_k: int | None = None,
    restarts: int | None = None,
    data_root: str | Path | None = None,
    json_file: str | Path | None = None,
    error_maps: str | Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """The report that `eval --json` writes. `against` is a model to compare scene by scene."""
    if predictions and (model or against or protocol == "paper"):
        raise SidewalkMapperError(
            "--predictions scores a file. Leave out --model, --against and --protocol."
        )
    if json_file:
        check_output(Path(json_file), overwrite, [predictions])
    maps_folder = _maps_folder(error_maps, overwrite)
    source = dataset_folder(dataset, Path(data_root) if data_root else None)
    openers, notes = _choose_split(source, split)
    if predictions:
        layer = read_layer(predictions, "LineString")
        predictors: list[Predictor] = [lambda site, _: _from_file(layer, site.crs)]
        runs, notes = 1, list(layer.notes)
    else:
        settings = PAPER_ROLLOUT if protocol == "paper" else at_quality(quality)
        settings = settings.changed({"top_k": top_k, "restarts": restarts})
        models = [model or shipped_model(quality), *([against] if against else [])]
        predictors = [_model_predictor(one, protocol, settings, roads, device) for one in models]
    tallies: list[Tallies] = [{} for _ in predictors]
    skipped = 0
    for done, opener in enumerate(openers, 1):
        if site := opener():
            notes += [f"{site.name}: {note}" for note in site.notes]
            # Two splits may each have a site of the same name.
            if site.name in tallies[0]:
                site = replace(site, name=f"{site.name} ({done})")
            for predictor, kept, folder in zip(
                predictors, tallies, (maps_folder, None), strict=False
            ):
                if scored := _score_site(site, protocol, predictor, runs, folder):
                    kept[site.name] = scored
        skipped += site is None
        if progress:
            progress(done, len(openers))
    if not tallies[0]:
        raise SidewalkMapperError(
            f"Nothing in {dataset} could be scored: {skipped} sample(s) lack labels or have a "
            "graph "
            "that does not fit its mask. Check that the dataset is whole."
        )
    report: dict[str, Any] = summarise(tallies[0]) | {
        "skipped": skipped,
        "runs": runs,
        "notes": notes,
    }
    if predictions and layer.features.size and not report["overall"]["km"]:
        notes.append(f"No line of {predictions} lies in the labelled area. Check its CRS.")
    used = "predictions" if predictions else protocol
    report |= {
        "protocol": used,
        "protocol_label": LABELS[used] + (", with roads" if roads and used == "proposed" else ""),
        "subject": str(predictions or model or shipped_model(quality)),
    }
    if against:
        report["against"] = {"subject": str(against)} | summarise(tallies[1]) | compare(*tallies)
    if json_file:
        with atomic(Path(json_file), overwrite) as draft:
            draft.write_text(json.dumps(report, indent=1) + "\n")
    return report


def _score_site(
    site: Site, protocol: Protocol, predictor: Predictor, runs: int, maps_folder: Path | None
) -> dict[str, list[Tally]]:
    """For each scene, a tally for each run."""
    scored = {}
    for scene in _scenes(site, protocol):
        found = [predictor(scene, seed) for seed in range(runs)]
        scored[scene.name] = [one.tally(scene) for one in found]
        if maps_folder:
            picture = maps_folder / f"{scene.name.replace('/', '-')}.png"
            _draw_errors(picture, scene, found[0].graph.clipped(scene.area))
    return scored


def _choose_split(folder: Path, split: str | None) -> tuple[list[Opener], list[str]]:
    """By default, everything outside the train folder. The notes say what `train` has seen."""
    found = find_sites(folder)
    if split and split not in found:
        raise SidewalkMapperError(f"{folder} has no {split} split. Leave out --split.")
    wanted = [split] if split else [name for name in found if name != "train"] or ["train"]
    learnt = sum(len(found[name]) for name in wanted if name in ("", "train"))
    note = (
        f"{learnt} of the sites are not in a val or test folder, so `train --data {folder}` learns "
        "from them. A model that was trained so scores too well here."
    )
    is_part = (SPLITS.keys() - {"train"}) & {*folder.resolve().parts[-2:]}
    notes = [note] if learnt and not is_part else []
    return [opener for name in wanted for opener in found[name]], notes


def _maps_folder(path: str | Path | None, overwrite: bool) -> Path | None:
    if path is None:
        return None
    Path(path).mkdir(parents=True, exist_ok=True)
    if not overwrite and any(Path(path).glob("*.png")):
        raise SidewalkMapperError(
            f"{path} already holds pictures. Choose another folder, or pass --overwrite."
        )
    return Path(path)


def _from_file(layer: Layer, crs: str) -> Prediction:
    review = our_layers(layer, crs, ["review"]).get("review")
    places = None if review is None else review.sort_values("rank").get_coordinates().to_numpy()
    return Prediction(layer.graph(crs), places)


def _model_predictor(
    model: str | Path, protocol: Protocol, settings: RolloutSettings, roads: bool, device: str
) -> Predictor:
    # Imported here, so that scoring a file does not wait for torch.
    from sidewalkmapper.evaluation.protocols import trace_from_image, trace_from_truth
    from sidewalkmapper.tracing.tracer import load_tracer

    tracer = load_tracer(model, settings, device)
    if protocol == "paper":
        return lambda site, seed: Prediction(trace_from_truth(tracer.policy, site, settings, seed))
    return lambda site, seed: trace_from_image(tracer, site, seed, roads)


def _scenes(site: Site, protocol: Protocol) -> Iterator[Site]:
    if protocol == "paper":
        from sidewalkmapper.evaluation.protocols import paper_scenes

        yield from paper_scenes(site)
    else:
        yield site


def _draw_errors(path: Path, site: Site, predicted: Graph) -> None:
    truth = site.paths.clipped(site.area)
    ours, is_true, _ = near(predicted, truth)
    theirs, is_found, _ = near(truth, predicted)
    key = {"found": (80, 230, 120), "missed": (70, 150, 255), "invented": (255, 70, 70)}
    parts = ours.keep(is_true), theirs.keep(~is_found), ours.keep(~is_true)
    strokes = Graph.stack([Graph.of(one.xy, one.segments, ink=at) for at, one in enumerate(parts)])
    with atomic(path) as draft:
        write_picture(draft, site.imagery, site.crs, site.area, strokes, key)
