"""Times RecBole or PyKEEN on an export. It runs in the peer's environment, and prints seconds as JSON."""

import json
import os
import sys
import time

DIMENSION, BATCH, RATE, LAYERS, REPEATS = 64, 2048, 1e-3, 2, 2


def fastest(function):
    timings = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        function()
        timings.append(time.perf_counter() - start)
    return min(timings)


def recbole(job):
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.trainer import Trainer
    from recbole.utils import get_model

    name = "LightGCN" if job == "lightgcn" else "BPR"
    settings = {
        "embedding_size": DIMENSION,
        "train_batch_size": BATCH,
        "learning_rate": RATE,
        "n_layers": LAYERS,
        "metrics": ["Recall", "NDCG", "Hit", "Precision"],
        "topk": [5, 10, 20, 50],
        "load_col": {"inter": ["user_id", "item_id"], "item": ["item_id"]},
    }
    config = Config(name, "edgelift", ["config.yaml"], settings)
    train, _, test = data_preparation(config, create_dataset(config))
    trainer = Trainer(config, get_model(name)(config, train.dataset))
    if job != "ranking":
        return fastest(lambda: trainer._train_epoch(train, 0))
    # RecBole's default ranks one user at a time. It gets the better of two much larger batches.
    timings = []
    for users in (64, 512):
        config["eval_batch_size"] = users * train.dataset.item_num
        test.update_config(config)
        timings.append(fastest(lambda: trainer.evaluate(test, load_best_model=False)))
    return min(timings)


def pykeen(job):
    import torch
    from pykeen.models import TransE
    from pykeen.training import SLCWATrainingLoop
    from pykeen.training.callbacks import TrainingCallback
    from pykeen.triples import TriplesFactory

    ends = []

    class Clock(TrainingCallback):
        def post_epoch(self, *arguments, **options):
            ends.append(time.perf_counter())

    triples = TriplesFactory.from_path("train.tsv")
    model = TransE(triples_factory=triples, embedding_dim=DIMENSION, scoring_fct_norm=2, random_seed=0)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=triples,
        optimizer=torch.optim.Adam(model.parameters(), RATE),
        automatic_memory_optimization=False,
    )
    loop.train(triples, num_epochs=REPEATS + 1, batch_size=BATCH, use_tqdm=False, callbacks=Clock())
    return min(ends[epoch + 1] - ends[epoch] for epoch in range(REPEATS))


if __name__ == "__main__":
    peer, job, folder = sys.argv[1:]
    del sys.argv[1:]  # RecBole reads them as settings
    os.chdir(folder)
    print(json.dumps({"recbole": recbole, "pykeen": pykeen}[peer](job)))
