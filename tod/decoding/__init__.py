"""One decoder for beams, greedy search and sampling."""
