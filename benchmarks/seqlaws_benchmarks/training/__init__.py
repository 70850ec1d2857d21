"""Training the bundled systems on the PyTorch backend, and the real data that they are tried on."""
