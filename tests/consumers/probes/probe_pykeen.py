"""Print, as JSON, the triples that PyKEEN reads from each export, and what it masks to test them."""

import json
import sys
from pathlib import Path

from pykeen.evaluation.evaluator import create_sparse_positive_filter_
from pykeen.triples import TriplesFactory

found = []
for folder in map(Path, sys.argv[1:]):
    names = (folder / "entities.txt").read_text("utf-8").split()
    entities = {label: number for number, label in enumerate(names)}
    train = TriplesFactory.from_path(folder / "train.tsv", entity_to_id=entities)
    test = TriplesFactory.from_path(
        folder / "test.tsv", entity_to_id=entities, relation_to_id=train.relation_to_id
    )
    masked, _ = create_sparse_positive_filter_(test.mapped_triples, train.mapped_triples, filter_col=2)
    found.append(
        {
            "train": train.triples.tolist(),
            "test": test.triples.tolist(),
            "masked": [(names[test.mapped_triples[row, 0]], names[tail]) for row, tail in masked],
        }
    )
print(json.dumps(found))
