"""MultiWOZ 2.1 as a corpus, in Chinese or English."""

from data_prep.multiwoz.build import prepare

__all__ = ["prepare"]
