"""Ours, the textbook code and each peer. `train(work)` and `decode(work)` give the seconds of each pass."""
