import copy
from collections import Counter

import pytest
import torch

from tod.decoding import grammar, search
from tod.decoding.cache import Memory
from tod.decoding.search import Decoder, Sampling
from tod.model.checkpoint import Checkpoint
from tod.model.products import packed_weights
from tod.model.trees import Branch, Tree, grow_trees
from tod.training.packing import Packed


def contexts_of(checkpoint, dialogues):
    trees = [tree for dialogue in dialogues for tree in grow_trees(checkpoint.codec, dialogue)]
    return [tree.trunk[: branch.prefix] for tree in trees for branch in tree.branches]


def assert_equals_generate(checkpoint, contexts, width, stages):
    """stages: (prompt, stop token, limit). Each goes on from the best hypothesis of the last."""
    model, reference = checkpoint.model, copy.deepcopy(checkpoint.model)
    reference.set_attn_implementation("sdpa")
    with packed_weights(model):
        decoder, texts = Decoder(model, contexts, checkpoint.codec.limits.window), list(contexts)
        for prompt, stop, limit in stages:
            table = grammar.until([stop], model.config.vocab_size).to(model.device)
            found = decoder.search([prompt] * len(contexts), table, [limit] * len(contexts), width)
            for turn, hypotheses in enumerate(found):
                given = torch.tensor([texts[turn] + prompt], device=model.device)
                options = {"num_beams": width, "num_return_sequences": width, "max_new_tokens": limit}
                rows = reference.generate(
                    given,
                    attention_mask=torch.ones_like(given),
                    eos_token_id=stop,
                    pad_token_id=stop,
                    **options,
                )[:, given.shape[1] :].tolist()
                assert hypotheses == [row[: row.index(stop) + 1] if stop in row else row for row in rows]
                texts[turn] = texts[turn] + prompt + hypotheses[0]


@pytest.mark.parametrize("width", [1, 3])
def test_hypotheses_of_a_trained_model_equal_generates(trained, device, width):
    checkpoint = Checkpoint.load(trained[0], device)
    codec, text = checkpoint.codec, checkpoint.codec.serializer
    [state_stop, action, reply_stop] = codec.encode(
        map(text.marker, ["endofbelief", "action", "endofresponse"])
    )
    stages = [(codec.encode(text.state_prompt()), state_stop, 40), ([action], reply_stop, 50)]
    assert_equals_generate(checkpoint, contexts_of(checkpoint, trained[1].split("test")[:3]), width, stages)


@pytest.mark.parametrize("model", ["gpt2", "llama", "bert"])
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_shared_histories_equal_generate(untrained, demo, model, as_on_a_gpu, monkeypatch):
    if as_on_a_gpu:
        monkeypatch.setitem(search.STEPS_PER_SYNC, "cpu", 8)
    checkpoint, _ = untrained(model)
    contexts = contexts_of(checkpoint, demo.split("test")[:2])
    never = grammar.until([0], checkpoint.model.config.vocab_size).to(checkpoint.model.device)
    written = Decoder(checkpoint.model, contexts, 512).search(
        [[5]] * len(contexts), never, [12] * len(contexts)
    )
    [(stop, _)] = Counter(token for [ids] in written for token in set(ids[3:])).most_common(
        1
    )  # some turns stop early
    assert_equals_generate(checkpoint, contexts, 3, [([5], stop, 12), ([6, 7], stop, 9)])


def test_a_memory_reads_only_new_text_and_changes_nothing(untrained, demo):
    checkpoint, _ = untrained("llama")
    model, memory, read = checkpoint.model, Memory(), []
    never = grammar.until([0], model.config.vocab_size).to(model.device)
    hook = model.register_forward_pre_hook(
        lambda _, __, kw: read.append(kw["input_ids"].shape[1]), with_kwargs=True
    )
    known = 0
    for context in contexts_of(checkpoint, demo.split("test")[:1]):
        read.clear()
        remembering = Decoder(model, [context], 1024, [memory])
        assert read == [len(context) - known]
        known = len(context)
        assert remembering.search([[5]], never, [8], 3) == Decoder(model, [context], 1024).search(
            [[5]], never, [8], 3
        )
    hook.remove()


def test_samples_follow_the_models_distribution_whatever_the_batch(untrained):
    model = untrained()[0].model
    never = grammar.until([0], model.config.vocab_size).to(model.device)

    def draw(contexts, seeds):
        sampling = Sampling(1.0, [(seed,) for seed in seeds])
        return Decoder(model, contexts, 1024).search(
            [[5]] * len(seeds), never, [2] * len(seeds), 50, sampling
        )

    samples = draw([[7, 8, 9]] * 200, range(200))
    assert draw([[4, 4], [7, 8, 9]], [0, 17])[1] == samples[17]
    reference = copy.deepcopy(model)
    reference.set_attn_implementation("eager")
    flat = [ids for turn in samples for ids in turn]
    [(first, _)] = Counter(ids[0] for ids in flat).most_common(1)
    expected = (
        reference(torch.tensor([[7, 8, 9, 5, first]], device=model.device)).logits[0, -2:].softmax(-1).cpu()
    )
    for place, drawn in enumerate([flat, [ids for ids in flat if ids[0] == first]]):
        shares = torch.bincount(
            torch.tensor([ids[place] for ids in drawn]), minlength=expected.shape[1]
        ) / len(drawn)
        assert (shares.cumsum(0) - expected[place].cumsum(0)).abs().max() < 1.95 / len(
            drawn
        ) ** 0.5  # Kolmogorov's bound


@pytest.mark.parametrize("model", ["gpt2", "llama"])
@pytest.mark.parametrize(
    "options", [{}, {"state_format": "update", "name_tokens": True}, {"markers": "split"}]
)
def test_the_grammar_admits_every_gold_state_and_only_states(untrained, demo, model, options):
    checkpoint, _ = untrained(model, **options)
    codec, text = checkpoint.codec, checkpoint.codec.serializer
    table = grammar.state_grammar(codec, checkpoint.model.config.vocab_size)
    odd = {"餐厅": {"时间": "a, b \\ 蛞蝓 7"}}
    for state in [odd, *(turn.state for dialogue in demo.split("test") for turn in dialogue.turns)]:
        node = grammar.START
        for token in codec.encode(text.state({"酒店": {"区域": "东城"}}, state)):
            node = table[node, token].item()
            assert node != grammar.FORBIDDEN, state
        assert node == grammar.ACCEPT
    decoder = Decoder(checkpoint.model, [[5, 6]], 1024)
    [samples] = decoder.search([[7]], table.to(checkpoint.model.device), [120], 40, Sampling(1.0, [(0,)]))
    for written in map(codec.decode, samples):
        for domain, slots in text.parse_state(written, {})[0].items():
            for slot, value in slots.items():
                values = demo.schema.domains[domain].slots[slot].values
                assert not values or value in [*values, demo.schema.dontcare]


@torch.no_grad()
def test_a_bidirectional_context_is_the_stock_model_under_a_prefix_mask(untrained, demo):
    checkpoint, _ = untrained("bert", bidirectional=True)
    model, reference = checkpoint.model, copy.deepcopy(checkpoint.model)
    reference.set_attn_implementation("eager")
    contexts = contexts_of(checkpoint, demo.split("test")[:1])
    never = grammar.until([0], model.config.vocab_size).to(model.device)
    decoder = Decoder(model, contexts, 512, bidirectional=True)
    written = [ids for [ids] in decoder.search([[5]] * len(contexts), never, [6] * len(contexts))]
    trees, expected = [], []
    for context, ids in zip(contexts, written, strict=True):
        trees.append(
            Tree(context, [Branch(len(context), [5, *ids], [0] + [1] * len(ids))], bidirectional=True)
        )
        given = torch.tensor([[*context, 5, *ids[:-1]]], device=model.device)
        mask = torch.full((given.shape[1],) * 2, -torch.inf, device=model.device).triu(1)
        mask[:, : len(context)] = 0
        expected.append(reference(given, attention_mask=mask[None, None]).logits[0, len(context) :])
        assert expected[-1].argmax(-1).tolist() == ids
    found = Packed(trees, model.device).logits(model)
    torch.testing.assert_close(found, torch.cat(expected), atol=1e-4, rtol=1e-4)
