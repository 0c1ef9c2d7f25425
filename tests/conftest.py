import os
import shutil
from contextlib import closing
from functools import partial

import pytest
import structlog
import torch
from structlog.testing import capture_logs

pytest.register_assert_rewrite("support")

from kibitzd.cli import main  # noqa: E402
from kibitzd_models.engine.pool import EnginePool  # noqa: E402
from kibitzd_models.engine.stockfish import find_stockfish  # noqa: E402
from kibitzd_models.predictors.registry import load_model, reference_model  # noqa: E402
from kibitzd_models.profiles.builder import build_profile  # noqa: E402
from kibitzd_models.profiles.store import ProfileStore  # noqa: E402
from support import synthetic_players as people  # noqa: E402
from support.daemon import Process, watching  # noqa: E402
from support.fake_lichess import FakeLichess  # noqa: E402
from support.kafka import Broker  # noqa: E402

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def bundle():
    model = load_model(device="cpu")
    model.warm_up()
    return model


@pytest.fixture(scope="session")
def profile_store(tmp_path_factory):
    """The profiles of Ann and Bo. Cy has none."""
    profiles = ProfileStore(tmp_path_factory.mktemp("profiles"))
    for persona in (people.ANN, people.BO):
        games = people.earlier(persona)
        profiles.put(build_profile(persona.name, games, reference_model()), games)
    return profiles


@pytest.fixture
def enrolled(profile_store, tmp_path):
    """The same, in the data folder of the `kibitzd` fixture."""
    return ProfileStore(shutil.copytree(profile_store.folder, tmp_path / "data" / "profiles"))


@pytest.fixture(scope="session")
def stockfish():
    path = find_stockfish()
    assert path, "the tests need Stockfish; `make test` installs it"
    return path


@pytest.fixture(scope="session")
def _broker(tmp_path_factory):
    yield (kafka := Broker(tmp_path_factory.mktemp("kafka")))
    kafka.kill()


@pytest.fixture
def broker(_broker):
    _broker.start()
    return _broker


@pytest.fixture
def spawn(tmp_path):
    """Starts commands as processes of their own, and leaves none behind."""
    started = []

    def start(folder, *arguments, **variables):
        started.append(Process(tmp_path / f"log{len(started)}", folder, *arguments, **variables))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        print(process.log)


@pytest.fixture
def pool(stockfish):
    with closing(EnginePool(stockfish, 1)) as engines:
        yield engines


@pytest.fixture
def logs():
    with capture_logs() as entries:
        yield entries


@pytest.fixture
async def lichess():
    """Fails the test if the daemon breaks any of Lichess's rules."""
    server = FakeLichess()
    await server.open_server()
    yield server
    await server.close()
    assert not server.faults


@pytest.fixture
def watch(tmp_path, bundle, lichess, logs):
    yield partial(watching, tmp_path, bundle, lichess.url)
    assert not [entry for entry in logs if entry.get("exc_info")]


@pytest.fixture
def kibitzd(tmp_path, capsys, monkeypatch):
    """Runs a command in this process, and returns its status, output and log."""
    for name in [name for name in os.environ if name.startswith(("KIBITZD_", "LICHESS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("KIBITZD_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("KIBITZD_LICHESS_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("KIBITZD_LISTEN", "127.0.0.1:0")

    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    yield run
    structlog.reset_defaults()
    torch.set_num_threads(1)
