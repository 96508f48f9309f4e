"""Print, as JSON, what RecBole holds after loading each export that is named."""

import json
import runpy
import sys

from recbole.config import Config
from recbole.data import create_dataset, data_preparation


def describe(train_data, valid_data, test_data):
    dataset = train_data._dataset

    def pairs(users, items):
        return sorted(
            zip(
                dataset.id2token("user_id", users.tolist()),
                dataset.id2token("item_id", items.tolist()),
                strict=True,
            )
        )

    def rows_of(loader):
        return pairs(loader._dataset.inter_feat["user_id"], loader._dataset.inter_feat["item_id"])

    def masked(loader):
        return sorted(p for rows, (row, item), _, _ in loader for p in pairs(rows["user_id"][row], item))

    kg = [
        dataset.id2token(field, dataset.kg_feat[field].tolist())
        for field in ("head_id", "relation_id", "tail_id")
    ]
    return {
        "items": sorted(dataset.field2id_token["item_id"][1:]),
        "trained": rows_of(train_data),
        "tested": rows_of(test_data),
        "masked_in_valid": masked(valid_data),
        "masked_in_test": masked(test_data),
        "triples": list(zip(*kg, strict=True)),
    }


folders, sys.argv[1:] = sys.argv[1:], ["--model=CKE"]
found = []
for folder in folders:
    script = runpy.run_path(f"{folder}/train.py")
    config = Config(config_file_list=[f"{folder}/config.yaml"])
    found.append(
        {
            "script": describe(*script["load"](script["configure"]())),
            "config": describe(*data_preparation(config, create_dataset(config))),
        }
    )
print(json.dumps(found))
