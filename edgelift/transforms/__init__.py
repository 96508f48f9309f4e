"""The augmentations, as functions over arrays."""
