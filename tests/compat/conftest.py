import sys

import pytest

from keyfold.cli.main import main


@pytest.fixture
def command(capfdbinary, monkeypatch):
    """Runs keyfold in this process, which is far quicker. Gives its output and errors.

    A `status` of None allows any.
    """
    monkeypatch.setattr(sys, "argv", sys.argv.copy())
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*arguments, status=0):
        try:
            ended = main(list(map(str, arguments)))
        except SystemExit as stop:
            ended = stop.code or 0
            if isinstance(ended, str):
                ended = print(ended, file=sys.stderr) or 1
        out, err = capfdbinary.readouterr()
        assert status in (ended, None), err.decode()
        assert b"keyfold/" not in err, "a traceback shows keyfold's own frames"
        return out, err.decode()

    yield run
    for name in [name for name in sys.modules if name.partition(".")[0] == "mrjob"]:
        del sys.modules[name]
