"""A generated music catalogue, as large as the paper's private one and skewed as real ones are."""

import numpy as np

from tod.policy.network import Array
from tod.policy.search.table import Column, Table

SONGS = 618_319
RULES = (
    *(f"song+{other}" for other in ("singer", "album", "lyricist", "composer", "label")),
    *("album+lyricist", "album+composer", "3"),
)
KNOWS = {"song": 0.5, "singer": 0.9, "album": 0.3, "lyricist": 0.1, "composer": 0.15, "label": 0.05}
"""Assumed shares of listeners who can name each attribute."""

_WORDS = "风花雪月山海星光云雨春秋夜梦心路远方城歌火河岸晴南北青白蓝影年桥"


def catalogue(songs: int = SONGS) -> Table:
    """Albums belong to singers and singers to labels. Titles recur, some songs are duets, credits go missing."""
    rng = np.random.default_rng(0)

    def popular(kinds: int, count: int, skew: float = 1.0) -> Array:
        weights = (np.arange(max(kinds, 2)) + 2.0) ** -skew
        return rng.permutation(
            np.repeat(np.arange(len(weights)), rng.multinomial(count, weights / weights.sum()))
        )

    def mostly(usual: Array, share: float, other: Array) -> Array:
        return np.where(rng.random(len(usual)) < share, usual, other)

    albums, singers, writers, labels = (max(songs // per, 2) for per in (12, 30, 20, 300))
    album = popular(albums, songs, 0.3)
    singer = mostly(popular(singers, albums)[album], 0.9, popular(singers, songs))
    guest = (singer + 1 + popular(singers - 1, songs) % (singers - 1)) % singers
    credits = {
        name: mostly(
            mostly(popular(writers, singers)[singer], 0.5, popular(writers, songs)), 0.75, np.array(-1)
        )
        for name in ("lyricist", "composer")
    }
    cells = {
        "song": [popular(songs // 2, songs, 0.8)],
        "singer": [singer, mostly(guest, 0.05, np.array(-1))],
        "album": [popular(albums, albums, 0.7)[album]],
        **{name: [codes] for name, codes in credits.items()},
        "label": [mostly(popular(labels, albums, 1.3)[album], 0.9, np.array(-1))],
    }
    return Table(
        {name: _column(np.column_stack(codes), i) for i, (name, codes) in enumerate(cells.items())}, songs
    )


def _column(cells: Array, salt: int) -> Column:
    """`cells` [rows, values] are numbers, -1 for none; each number becomes a made-up name."""
    numbers, codes = np.unique(cells[cells >= 0], return_inverse=True)
    scrambled = ((numbers + 1000 * salt) * 648_391 + 12_345) % len(_WORDS) ** 4
    digits = scrambled[:, None] // len(_WORDS) ** np.arange(4) % len(_WORDS)
    return Column(np.array(list(_WORDS))[digits].view("<U4").ravel().tolist(), (cells >= 0).sum(1), codes)
