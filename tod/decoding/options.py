"""How to decode. No torch here, so that commands can parse these before they load it."""

from dataclasses import dataclass

from tod.errors import UserError
from tod.options import check_options, option


@dataclass
class DecodingOptions:
    decoding: str = option("beam", "how the next token is chosen", choices=("beam", "greedy", "sample"))
    beams: int = option(3, "width of the beam search", least=1, most=64)
    temperature: float = option(1.0, "for sampling", least=1e-3)
    seed: int = option(0, "for sampling", least=0)
    batch_size: int = option(96, "turns decoded at once; lower it to save memory", least=1)
    precision: str = option("float32", "bfloat16 may change the output", choices=("float32", "bfloat16"))

    def __post_init__(self) -> None:
        check_options(self)
        if self.temperature != 1 and self.decoding != "sample":
            raise UserError("--temperature applies only with --decoding sample")

    @property
    def width(self) -> int:
        return self.beams if self.decoding == "beam" else 1

    def __str__(self) -> str:
        names = {"beam": f"beam{self.beams}", "sample": f"sample-t{self.temperature:g}-seed{self.seed}"}
        return f"{names.get(self.decoding, self.decoding)}-{self.precision}"
