"""What the PyTorch models share: sampling, layers, the optimiser and the training loop."""
