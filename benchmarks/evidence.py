"""The studies behind docs/evidence.md: `python -m benchmarks.evidence [STUDY...] [--folder DIR]`.

Runs and fitted models are kept in the folder, so a study that was interrupted resumes.
"""

import argparse
from pathlib import Path

import edgelift
from benchmarks.timing import data_folder
from edgelift.pipeline.folder import claim
from edgelift.trainers.comparison import AUGMENTED, Comparison
from edgelift.trainers.dataset import read_dataset
from edgelift.trainers.fitting import Fitter, with_features
from edgelift.trainers.metrics import METRICS, paired_bootstrap
from edgelift.trainers.registry import choose

BEAUTY = {
    "interactions": "beauty/interactions.tsv.gz",
    "items": "beauty/items.jsonl.gz",
    "split": "leave-last",
}
PAPER = {"recipe": "paper", "encoder": "minilm"}
RUNS = {
    "beauty": BEAUTY,
    "beauty-paper": BEAUTY | PAPER,
    "gowalla": {"interactions": "gowalla/train.txt", "test": "gowalla/test.txt"},
    "lastfm-kg": {
        "interactions": "lastfm-kg/user_artists.dat",
        "kg": "lastfm-kg/kg.txt",
        "links": "lastfm-kg/item_index2entity_id.txt",
        "linked_only": True,
        "split": "random",
    },
    "lastfm-split": {
        "interactions": "lastfm-split/train.tsv",
        "test": "lastfm-split/test.tsv",
        "columns": "user=1,item=2",
    },
    "ml-100k": {"interactions": "ml-100k/ml-100k.inter", "split": "leave-last"},
    "instruments": {
        "interactions": "instruments-2014/reviews_Musical_Instruments_5.json.gz",
        "split": "leave-last",
    },
    "giftcards": {
        "interactions": "giftcards-2018/Gift_Cards_5.json.gz",
        "items": "giftcards-2018/meta_Gift_Cards.json.gz",
        "split": "leave-last",
    },
}
FILES = ("interactions", "items", "kg", "links", "test")
LOPEZ_RELATIONS = ["semantic", "brand", "category"]
LOPEZ_MODELS = "murp mur bpr transe transh rotref cml hyperml distmult rotate rotref-hyperbolic neumf"
#: The limit on epochs for Beauty's studies, for both graphs alike.
SHORT = "epochs=32:check_every=4"


def run(folder, name, **changes):
    out = folder / "-".join([name, *(str(value).replace("/", "-") for value in changes.values())])
    if (out / "manifest.json").exists():
        return edgelift.load(out)
    options = {key: data_folder() / value if key in FILES else value for key, value in RUNS[name].items()}
    return edgelift.run(out=out, report=False, **options | changes)


def evaluate(folder, graph, models, **options):
    return edgelift.evaluate(graph.path, folder / "models", models, quiet=True, **options)


class Study:
    """Measures models on one run by `evaluate`'s protocol, but only on the graphs that a question needs."""

    def __init__(self, folder, name, metrics=("recall@10", "ndcg@10"), segments=("all",), sampled=False):
        self.graph, self.metrics, self.segments = run(folder, name), metrics, segments
        with claim(str(folder / "models"), "evaluate"):
            self.comparison = Comparison.of(self.graph, Fitter(sampled, str(folder / "models")))

    def measure(self, model, relations=(), against=None, seeds=1):
        """Print a model's test figures, with their lift over an earlier measure, and return them."""
        choice = choose(model)
        data = with_features(choice, read_dataset(self.graph, relations), self.graph)
        tables = self.comparison.measure(choice, AUGMENTED, data, range(seeds))
        fit = self.comparison.fits[-1]
        epochs = getattr(choice.kind.Settings.model_validate_json(fit["settings"]), "epochs", "no")
        print(f"{model} with {list(relations)}: {fit['parameters']:,} parameters, {epochs} epochs")
        for segment in self.segments:
            changes = paired_bootstrap((against or tables)[segment], tables[segment])
            for metric in self.metrics:
                change = changes[METRICS.index(metric)]
                print(
                    f"    {segment} {metric} {change.value:.4f}", _lift(change) if against else "", flush=True
                )
        return tables


def _lift(change):
    if change.lift_low is None:
        return f"from {change.baseline:.4f}"
    return f"{change.lift:+.1%} ({change.lift_low:+.1%} to {change.lift_high:+.1%})"


def itemknn(folder):
    Study(folder, "gowalla", ("recall@20", "ndcg@20")).measure("itemknn:neighbours=100")


def kgpl(folder):
    study = Study(folder, "lastfm-kg", ("precision@10", "recall@10", "recall@20"))
    study.measure("popularity")
    for length in ("", ":repeats=100"):
        study.measure(f"kgpl{length}", ["kg"], study.measure(f"kgpl:labels=none{length}", ["kg"]))


def nescl(folder):
    study = Study(folder, "lastfm-split", ("recall@20", "ndcg@20"))
    nescl = study.measure("nescl", ["item_knn", "user_knn"], seeds=3)
    for model in ("sgl", "sgl:layer_zero=true:alpha=0.05", "lightgcn", "lightgcn:layer_zero=false"):
        study.measure(model, against=nescl, seeds=3)


def lopez(folder):
    study = Study(folder, "beauty-paper", ("recall@10",), ("all", "cold_users"))
    for model in LOPEZ_MODELS.split():
        study.measure(f"{model}:{SHORT}", LOPEZ_RELATIONS, study.measure(f"{model}:{SHORT}"))


def hierarchy(folder):
    models = [f"{model}:{SHORT}" for model in ("murp", "hyperml", "rotref-hyperbolic", "mur", "bpr")]
    found = evaluate(folder, run(folder, "beauty-paper"), models, relations=LOPEZ_RELATIONS)
    for model, categories in found.hierarchies.items():
        print(f"{model}: Spearman {categories.correlation:.2f} over {len(categories.names)} categories")


def ablation(folder):
    study = Study(folder, "beauty-paper", ("recall@10",), ("all", "cold_users", "tail_items"))
    plain = study.measure(f"murp:{SHORT}")
    for relation in LOPEZ_RELATIONS:
        study.measure(f"murp:{SHORT}", [relation], plain)
    study.measure(f"murp:{SHORT}:features=true", against=plain)


def prehash(folder):
    study = Study(folder, "beauty-paper", ("ndcg@10", "hit@10"), ("all", "cold_users"), sampled=True)
    plain = study.measure(f"biasedmf:{SHORT}")
    for model in ("fism", "prehash"):
        study.measure(f"{model}:{SHORT}", against=plain)


def delf(folder):
    study = Study(folder, "ml-100k", ("hit@10", "ndcg@10"), sampled=True)
    plain = study.measure("neumf:inverses=false:rate=0.01:l2=0.01")
    for model in ("neumf:inverses=false", "popularity", "als", "delf-mlp", "delf-ef"):
        study.measure(model, against=plain)


def recipes(folder):
    for model in ("lightgcn", "murp"):
        for name in ("beauty-paper", "beauty"):
            print(name, evaluate(folder, run(folder, name), f"{model}:{SHORT}"), flush=True)


def _semantic_edges_alone(folder, name, **options):
    graph = run(folder, name, relations="semantic", **PAPER | options)
    print(name, options, graph.manifest["nodes"], evaluate(folder, graph, "ease,als", seeds=3), flush=True)


def encoders(folder):
    for encoder in ("tfidf", "minilm", "google-bert/bert-base-uncased"):
        _semantic_edges_alone(folder, "beauty", k_core=9, encoder=encoder)


def texts(folder):
    for text in ("longest", "polar", "metadata", "reviews"):
        _semantic_edges_alone(folder, "giftcards", k_core=1, text=text)
    for text in ("longest", "polar"):
        _semantic_edges_alone(folder, "instruments", text=text)


STUDIES = {
    study.__name__: study
    for study in (itemknn, kgpl, nescl, lopez, hierarchy, ablation, prehash, delf, recipes, encoders, texts)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--folder", type=Path, default=Path("out/evidence"))
    arguments = parser.parse_args()
    for name in arguments.studies or STUDIES:
        print(f"== {name}", flush=True)
        STUDIES[name](arguments.folder)


if __name__ == "__main__":
    main()
