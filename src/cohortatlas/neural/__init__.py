"""Training small neural networks, on the CPU or a GPU."""
