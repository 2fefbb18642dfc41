"""What a corpus and the settings decide before there is a model. No torch here."""

from collections.abc import Sequence

from tod.corpus import Corpus, Dialogue
from tod.corpus.dialogue import triples
from tod.corpus.sequence import SequenceFormat, Serializer
from tod.corpus.tables import cell_values
from tod.options import values_for
from tod.training.arguments import FormatSettings, Settings


def serializer_for(settings: Settings, corpus: Corpus, dialogues: Sequence[Dialogue]) -> Serializer:
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    layout = SequenceFormat(
        **values_for(FormatSettings, settings),
        responses=settings.response_share > 0 and any(turn.response for turn in turns),
        acts=sorted({act for turn in turns for act in turn.acts}),
    )
    return Serializer(corpus.schema, layout)


def texts_to_spell(serializer: Serializer, corpus: Corpus, dialogues: Sequence[Dialogue]) -> list[str]:
    """All that a vocabulary has to cover: utterances, then values, then names."""
    turns, schema = [turn for dialogue in dialogues for turn in dialogue.turns], corpus.schema
    values = {value for turn in turns for *_, value in triples(turn.state)} | {schema.dontcare}
    for domain, slot in schema.tracked:
        values.update(schema.domains[domain].slots[slot].values)
        rows = corpus.database.tables.get(domain, ())
        values.update(value for row in rows for value in cell_values(row.get(slot)))
    names = [" ".join(parts) for parts in (*schema.tracked, *serializer.layout.acts)]
    return [*(text for turn in turns for text in (turn.user, turn.system)), *sorted(values), *names * 3]
