"""The studies behind docs/evidence.md: `python -m benchmarks.evidence [STUDY...] [--folder DIR]`.

Runs and fitted models are kept in the folder, so a study that was interrupted resumes. `--epochs 1` tries
every step, and gives figures that mean nothing.
"""

import argparse
import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

import edgelift
from benchmarks.timing import data_folder
from edgelift.data.publish import claim
from edgelift.trainers.comparison import AUGMENTED, Comparison
from edgelift.trainers.dataset import held_out_pairs, read_dataset
from edgelift.trainers.fitting import Fitter, Fold, validation_score, with_features
from edgelift.trainers.metrics import METRICS, paired_bootstrap
from edgelift.trainers.registry import choose
from edgelift.trainers.segments import among_rare_items
from edgelift.trainers.store import Store

RUNS = {
    "steam": {
        "interactions": "steam/interactions.parquet",
        "items": "steam/items.parquet",
        "k_core": 3,
        "split": "leave-last",
        "recipe": "paper",
        "encoder": "minilm",
        "text": "longest",
        "relations": "semantic,developer,publisher,genres",
    },
    "instruments": {
        "interactions": "instruments-2014/reviews_Musical_Instruments_5.json.gz",
        "split": "leave-last",
        "recipe": "paper",
        "encoder": "tfidf",
        "text": "longest",
        "relations": "semantic",
    },
    "beauty": {"interactions": "beauty/interactions.tsv.gz", "split": "leave-last", "relations": "item_knn"},
    "gowalla": {
        "interactions": "gowalla/train.txt",
        "test": "gowalla/test.txt",
        "relations": "item_knn,user_knn",
    },
    "lastfm-kg": {
        "interactions": "lastfm-kg/user_artists.dat",
        "kg": "lastfm-kg/kg.txt",
        "links": "lastfm-kg/item_index2entity_id.txt",
        "linked_only": True,
        "columns": "weight=",
        "split": "random",
        "relations": "kg",
    },
    "ml-100k": {"interactions": "ml-100k/ml-100k.inter", "split": "leave-last", "relations": "item_knn"},
}
FILES = ("interactions", "items", "kg", "links", "test")
LOPEZ_RELATIONS = ["semantic", "developer", "publisher", "genres"]
#: Each hyperbolic model, and the Euclidean one that it is derived from.
COUNTERPARTS = {"murp": "mur", "rotref-hyperbolic": "rotref", "hyperml": "cml"}
OTHER_LOPEZ_MODELS = ["bpr", "transe", "transh", "distmult", "rotate", "neumf"]
#: So many epochs that early stopping decides.
CONVERGED = "epochs=1000:check_every=4:patience=16"
#: For the networks whose epochs are long.
CONVERGED_SOONER = "epochs=1000:patience=8"
RATES = (0.003, 0.01)
#: A baseline that, like the papers' networks, knows nothing of the rows' order.
ORDER_BLIND = "half_life=0:step_half_life=0:trend=0"
#: A cold item has at most so many training users. In the segment `cold_items`, only such items compete.
MAX_COLD_USERS = 10
#: BERT at full precision is slow, so it gets the start of each description.
BERT_CHARACTERS = 200


@dataclass(frozen=True)
class Lab:
    """Where runs and models are kept, and any limit on epochs that replaces the studies' own."""

    folder: Path
    epochs: int | None

    def run(self, name, **changes):
        changes = {key: value for key, value in changes.items() if value != RUNS[name].get(key)}
        out = self.folder / "-".join([name, *(Path(str(value)).stem for value in changes.values())])
        if (out / "manifest.json").exists():
            return edgelift.load(out)
        options = {key: data_folder() / value if key in FILES else value for key, value in RUNS[name].items()}
        return edgelift.run(out=out, report=False, quiet=True, workers=1, **options | changes)

    def limited(self, model):
        if self.epochs is None or "epochs" not in choose(model).kind.Settings.model_fields:
            return model
        kept = [part for part in model.split(":") if not part.startswith("epochs=")]
        return ":".join([*kept, f"epochs={self.epochs}"])


class Study:
    """Measures models on one run by `evaluate`'s protocol, but only on the graphs that a question needs."""

    def __init__(
        self, lab, name, metrics=("recall@10", "ndcg@10"), segments=("all",), sampled=False, **changes
    ):
        self.lab, self.graph, self.metrics, self.segments = lab, lab.run(name, **changes), metrics, segments
        with claim(out := f"{self.graph.path}.models", "evaluate"):
            self.comparison = Comparison.of(self.graph, Fitter(sampled, Store.open(out, self.graph)))
        if "cold_items" in segments:
            self.comparison.segments["cold_items"] = self._cold_items()

    def _cold_items(self):
        return among_rare_items(
            read_dataset(self.graph, []), held_out_pairs(self.graph, "test"), MAX_COLD_USERS
        )

    def _prepare(self, model, relations):
        choice = choose(self.lab.limited(model))
        return choice, with_features(choice, read_dataset(self.graph, relations), self.graph)

    def tuned(self, model, relations=(), **grids):
        """`model` with the combination of the settings in `grids` that does best on the validation rows."""
        fitter, valid, scores = self.comparison.fitter, self.comparison.valid, {}
        for values in itertools.product(*grids.values()):
            trial = ":".join([model, *(f"{name}={value}" for name, value in zip(grids, values, strict=True))])
            choice, data = self._prepare(trial, relations)
            fitted = fitter.fit(choice, data, valid, 0)
            scores[trial] = validation_score(fitted, Fold(data, valid, fitter.sampled).task(choice.kind))
            ending = _ending(choice.settings, [fitted.settings.model_dump()])
            print(f"  trying {trial}: validation {scores[trial]:.4f}{ending}", flush=True)
        return max(scores, key=scores.get)

    def measure(self, model, relations=(), against=None, seeds=1):
        """Print a model's test figures, with their lift over an earlier measure, and return them."""
        choice, data = self._prepare(model, relations)
        earlier = len(self.comparison.fits)
        tables = self.comparison.measure(choice, AUGMENTED, data, range(seeds))
        fits = self.comparison.fits[earlier:]
        ending = _ending(choice.settings, [json.loads(fit["settings"]) for fit in fits])
        print(f"{model} with {list(relations)}: {fits[0]['parameters']:,} parameters{ending}")
        self.show(tables, against)
        return tables

    def show(self, tables, against=None):
        for segment in self.segments:
            changes = paired_bootstrap((against or tables)[segment], tables[segment])
            for metric in self.metrics:
                change = changes[METRICS.index(metric)]
                print(
                    f"    {segment} {metric} {change.value:.4f}", _lift(change) if against else "", flush=True
                )


def _ending(given, fitted):
    """The best epoch of each of a network's fits, and whether early stopping ended them all."""
    if not getattr(given, "patience", 0):
        return ""
    best = [settings["epochs"] for settings in fitted]
    stopped = max(best) + given.patience <= given.epochs
    return f", best epoch {best}" + ("" if stopped else f", NOT CONVERGED in {given.epochs} epochs")


def _lift(change):
    if change.lift_low is None:
        return f"from {change.baseline:.4f}"
    return f"{change.lift:+.1%} ({change.lift_low:+.1%} to {change.lift_high:+.1%})"


def itemknn(lab):
    Study(lab, "gowalla", ("recall@20", "ndcg@20")).measure("itemknn:neighbours=100")


def kgpl(lab):
    study = Study(lab, "lastfm-kg", ("precision@10", "recall@10", "recall@20"))
    model = "kgpl:epochs=1000:check_every=4:patience=20"
    full = study.measure(model, ["kg"])
    study.measure(f"{model}:labels=none", ["kg"], full)
    for baseline in "popularity", "als":
        study.measure(baseline, ["kg"], full)


def nescl(lab):
    """Gowalla has no validation rows. These schedules were set on a random tenth of its training rows."""
    study = Study(lab, "gowalla", ("recall@20", "ndcg@20"))
    graph = "layers=3:patience=0:batch=32768"
    softmax = "loss=softmax:negatives=256:shared_by=256"
    model = (
        f"nescl:{graph}:{softmax}:neighbours=5:temperature=0.1:l2=0.004:rate=0.15:rate_decay=0.94:epochs=40"
    )
    nescl = study.measure(model, ["item_knn", "user_knn"])
    for baseline in (
        f"sgl:{graph}:{softmax}:layer_zero=true:alpha=0.05:contrasted=1024"
        ":l2=0.01:rate=0.1:rate_decay=0.92:epochs=30",
        f"lightgcn:{graph}:l2=0.0003:rate=0.1:rate_decay=0.94:epochs=40",
        "lightgcn:layers=3:patience=0:batch=16384:loss=softmax:negatives=128:shared_by=128"
        ":l2=0.01:rate=0.06:rate_decay=0.92:epochs=40",
    ):
        study.measure(baseline, against=nescl)


def _reviews(lab, name="steam", **changes):
    return Study(lab, name, ("recall@10",), ("all", "cold_users", "cold_items"), **changes)


def lopez(lab):
    study = _reviews(lab)
    study.measure("popularity")
    networks = [*COUNTERPARTS, *COUNTERPARTS.values(), *OTHER_LOPEZ_MODELS]
    for model in "ease", *(f"{name}:{CONVERGED}" for name in networks):
        study.measure(model, LOPEZ_RELATIONS, study.measure(model))


def geometry(lab):
    study = _reviews(lab)

    def measure(name, dimension, against=None):
        model = study.tuned(f"{name}:{CONVERGED}:dimension={dimension}", LOPEZ_RELATIONS, rate=RATES)
        return study.measure(model, LOPEZ_RELATIONS, against)

    for dimension, (hyperbolic, euclidean) in itertools.product((64, 8), COUNTERPARTS.items()):
        measure(hyperbolic, dimension, measure(euclidean, dimension))


def _semantic_edges(lab, variants, name="steam"):
    """Each variant of a run against no edges, and then against the first variant."""
    plain, first = _reviews(lab, name).measure("ease"), None
    for changes in variants:
        print(changes)
        study = _reviews(lab, name, **changes)
        tables = study.measure("ease", ["semantic"], plain)
        if first:
            print(f"  against {variants[0]}")
            study.show(tables, first)
        first = first or tables


def texts(lab):
    """Steam has only two ratings, so none of its reviews is more polar than another."""
    _semantic_edges(lab, [{"text": text} for text in ("longest", "metadata", "reviews")])
    _semantic_edges(lab, [{"text": text} for text in ("longest", "polar")], "instruments")


def encoders(lab):
    _semantic_edges(lab, [{"encoder": encoder} for encoder in ("minilm", "hybrid", "tfidf")])


def bert(lab):
    items, path = pq.read_table(data_folder() / RUNS["steam"]["items"]), lab.folder / "short.parquet"
    short = pc.utf8_slice_codeunits(items["description"], 0, BERT_CHARACTERS)
    lab.folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(items.drop_columns("description").append_column("description", short), path)
    names = "minilm", "google-bert/bert-base-uncased"
    _semantic_edges(lab, [{"items": path, "text": "metadata", "encoder": name} for name in names])


def prehash(lab):
    study = Study(lab, "beauty", ("ndcg@10",), ("all", "cold_users"), sampled=True)
    grids = {"biasedmf": (0.003, 0.01, 0.03, 0.1), "fism": (0.003, 0.03, 0.1), "prehash": (0.001, 0.01)}
    earlier = {}
    for name, grid in grids.items():
        tables = study.measure(study.tuned(f"{name}:{CONVERGED_SOONER}", l2=grid))
        for other, against in earlier.items():
            print(f"  against {other}")
            study.show(tables, against)
        earlier[name] = tables


def delf(lab):
    study = Study(lab, "ml-100k", ("hit@10", "ndcg@10"), sampled=True)
    neumf = study.tuned(f"neumf:inverses=false:{CONVERGED_SOONER}", rate=RATES, l2=(0.01, 0.1))
    plain = study.measure(neumf)
    for model in "popularity", f"als:{ORDER_BLIND}":
        study.measure(model, against=plain)
    for model in "delf-mlp", "delf-ef":
        study.measure(study.tuned(f"{model}:{CONVERGED_SOONER}", rate=RATES), against=plain)


STUDIES = {
    study.__name__: study
    for study in (lopez, geometry, texts, encoders, bert, itemknn, kgpl, nescl, prehash, delf)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--folder", type=Path, default=Path("out/evidence"))
    parser.add_argument("--epochs", type=int, help="the most epochs of any network")
    arguments = parser.parse_args()
    if unknown := set(arguments.studies) - set(STUDIES):
        parser.error(f"there is no study {min(unknown)}")
    for name in arguments.studies or STUDIES:
        print(f"== {name}", flush=True)
        STUDIES[name](Lab(arguments.folder, arguments.epochs))


if __name__ == "__main__":
    main()
