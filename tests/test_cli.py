import pytest

from tod.cli import Parser
from tod.errors import UserError


@pytest.fixture
def parser():
    parser = Parser()
    parser.add_argument("--batch_size")
    parser.add_argument("--save-predictions")
    return parser


def test_a_flag_takes_hyphens_or_underscores_and_its_value_stays(parser):
    parsed = parser.parse_args(["--batch-size=a_b-c", "--save_predictions", "x_y=z"])
    assert vars(parsed) == {"batch_size": "a_b-c", "save_predictions": "x_y=z"}


def test_a_mistyped_flag_gets_a_suggestion(parser):
    with pytest.raises(UserError, match=r"--bach_size 3; did you mean --batch_size\?"):
        parser.parse_args(["--bach_size", "3"])
