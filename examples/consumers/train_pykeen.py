"""Train TransE on a `pykeen` export: python train_pykeen.py FOLDER"""

import sys
from pathlib import Path

from pykeen.pipeline import pipeline
from pykeen.triples import TriplesFactory

folder = Path(sys.argv[1])
# With every entity named up front, a test item that has no training edge is not dropped.
entities = {label: n for n, label in enumerate((folder / "entities.txt").read_text("utf-8").split())}
train = TriplesFactory.from_path(folder / "train.tsv", entity_to_id=entities)
same_ids = {"entity_to_id": entities, "relation_to_id": train.relation_to_id}
result = pipeline(
    model="TransE",
    training=train,
    validation=TriplesFactory.from_path(folder / "valid.tsv", **same_ids),
    testing=TriplesFactory.from_path(folder / "test.tsv", **same_ids),
    optimizer_kwargs={"lr": 0.02},
    training_kwargs={"num_epochs": 10, "batch_size": 1024},
    evaluation_kwargs={"targets": ["tail"]},  # rank what a user has, not who has an item
    random_seed=0,
)
print(f"trained on {train.num_triples} triples; hits@10: {result.get_metric('tail.hits@10'):.3f}")
