"""The models, a family to a file. `edgelift.trainers.registry` gives them their names."""
