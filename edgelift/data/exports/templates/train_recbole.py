"""Train a RecBole model on this export's real pairs and pseudo-labels, and mask only real pairs to test it.

    python train.py --model=BPR --epochs=50

Any RecBole setting can be given so. `--pseudo_labels=False` trains the baseline.
"""

import copy
import os
from pathlib import Path
from typing import Any

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.data.interaction import cat_interactions
from recbole.utils import get_model, get_trainer, init_logger, init_seed

FOLDER = Path(__file__).resolve().parent


def configure() -> Config:
    defaults = {"model": "BPR", "data_path": str(FOLDER), "pseudo_labels": True}
    return Config(config_file_list=[str(FOLDER / "config.yaml")], config_dict=defaults)


def load(config: Config) -> tuple[Any, Any, Any]:
    """The loaders for training, validation and test. All number the users and items alike."""
    augment = config["pseudo_labels"] and (FOLDER / "edgelift" / "edgelift.pseudo_label.inter").exists()
    config["benchmark_filename"] = ["train", "valid", "test"] + (["pseudo_label"] if augment else [])
    dataset = create_dataset(config)
    real, valid, test, *pseudo_labels = dataset.build()

    def loaders(training: Any) -> tuple[Any, Any, Any]:
        split = copy.copy(dataset)
        split.build = lambda: [training, valid, test]
        return data_preparation(config, split)

    # A loader masks the training pairs that it was built with, so evaluation gets the real ones alone.
    train_data, valid_data, test_data = loaders(real)
    if augment:
        train_data, _, _ = loaders(
            dataset.copy(cat_interactions([real.inter_feat, pseudo_labels[0].inter_feat]))
        )
    return train_data, valid_data, test_data


def main() -> None:
    # RecBole reloads the checkpoint that it has just saved, which holds more than tensors.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    config = configure()
    init_seed(config["seed"], config["reproducibility"])
    init_logger(config)
    train_data, valid_data, test_data = load(config)
    model = get_model(config["model"])(config, train_data._dataset).to(config["device"])
    trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
    trainer.fit(train_data, valid_data)
    print(f"{config['model']}, trained on {len(train_data._dataset)} pairs, is in {trainer.saved_model_file}")
    for metric, value in (trainer.evaluate(test_data) or {}).items():
        print(f"test {metric}: {value}")


if __name__ == "__main__":
    main()
