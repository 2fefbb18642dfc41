import torch

from tod.model.checkpoint import Checkpoint
from tod.model.narrowing import _refit


def test_kept_neurons_stand_in_for_those_that_repeat_them():
    torch.manual_seed(0)
    up, down, rows = torch.nn.Linear(8, 12), torch.nn.Linear(12, 8), torch.randn(2000, 8)
    with torch.no_grad():
        up.weight[6:], up.bias[6:] = up.weight[:6] / 4, up.bias[:6] / 4
        expected = down(up(rows).relu())
        up.weight, up.bias, down.weight, down.bias = map(
            torch.nn.Parameter, _refit(up, down, up(rows).relu(), 6)
        )
        torch.testing.assert_close(down(up(rows).relu()), expected, atol=0.02, rtol=0)


def test_a_cut_down_bert_reloads_and_spells_a_new_name(untrained, tmp_path):
    checkpoint, _ = untrained("bert", layers=1, feed_forward=16, trim_vocabulary=True)
    checkpoint.save(tmp_path)
    loaded = Checkpoint.load(tmp_path, checkpoint.model.device)
    assert (loaded.model.config.num_hidden_layers, loaded.model.config.intermediate_size) == (1, 16)
    torch.testing.assert_close(loaded.model.state_dict(), checkpoint.model.state_dict())
    assert loaded.codec.decode(loaded.codec.encode(["饕餮轩 Café"])) == "饕餮轩 Café"
