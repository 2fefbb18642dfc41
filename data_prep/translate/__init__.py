"""Translate a corpus so that a value is spelt alike in utterances, states, goals and tables."""

RECORD = "translation.json"  # in a translated corpus: where its source is, and which engine was used
RECORD_VERSION = 1
