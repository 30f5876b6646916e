import pytest
from job.folders import fill

from pixmill.cli.app import run_command


@pytest.fixture
def pixmill(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path / "in", "a.png")

    def call(line):
        with pytest.raises(SystemExit) as end:
            run_command(line.split())
        return end.value.code or 0, *capsys.readouterr()

    return call
