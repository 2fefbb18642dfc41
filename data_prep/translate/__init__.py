"""Translate a corpus so that a value is spelt alike in utterances, states, goals and tables."""
