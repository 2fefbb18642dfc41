import io
import json

import pytest

from tod.policy.__main__ import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in a scratch folder. Returns its JSON or, given lines to type, what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*argv, typed=None):
        if typed is None:
            main([*map(str, argv), "--json", "result.json"])
            return json.loads((tmp_path / "result.json").read_text("utf-8"))
        capsys.readouterr()
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        main([*map(str, argv), "--chat"])
        return capsys.readouterr().out

    return run
