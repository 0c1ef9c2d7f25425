import asyncio
import json
import shutil
import sys
import uuid
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from unittest.mock import AsyncMock

import msgspec
import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaTimeoutError

from kibitzd_models.game.stored_game import StoredGame
from kibitzd_pipelines.events import GameSummary
from kibitzd_pipelines.fair_play.monitor import decode_player_history
from kibitzd_pipelines.fair_play.thresholds import load_thresholds
from kibitzd_pipelines.kafka.cluster import Cluster
from kibitzd_pipelines.kafka.faust_app import FaustWorker
from kibitzd_pipelines.kafka.table_reader import read_table
from kibitzd_pipelines.monitors.scoreboard import decode_game_score, scoreboard
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.journal import now
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from support.daemon import PATIENCE_S, journalled, until
from support.evidence import evidence
from support.games import LEGAL, game_of, random_script, scripted
from support.kafka import PASSWORD, ROOT
from support.synthetic_players import ANN, BO, CY, later, write
from support.web_server import serving, site_settings


@pytest.fixture
def cluster(broker):
    return Cluster((broker.address,), f"test{uuid.uuid4().hex[:8]}", partitions=4)


@pytest.fixture
def options(cluster):
    return {"kafka": cluster.brokers[0], "kafka_prefix": cluster.prefix, "kafka_partitions": 4}


@pytest.fixture
def worker(spawn, options, tmp_path):
    variables = {f"KIBITZD_{name.upper()}": str(value) for name, value in options.items()}
    variables |= {"KIBITZD_KAFKA_SESSION_S": "6", "KIBITZD_BACKOFF_S": "1"}
    return lambda **more: spawn(tmp_path / "workers", "process", **variables | more)


async def eventually(question, expected):
    for _ in range(2 * PATIENCE_S):
        if (answer := await question()) == expected:
            return
        await asyncio.sleep(0.5)
    assert answer == expected


async def messages(cluster, topic):
    return [(key, value) async for key, value in cluster.read(cluster.topic(topic))]


async def produce(cluster, topic, pairs):
    await cluster.prepare()
    async with AIOKafkaProducer(**cluster.options) as producer:
        for key, value in pairs:
            await producer.send(cluster.topic(topic), value, key)


def embedded_tables(folder):
    with closing(MonitorStore(folder)) as monitor_store, closing(Archive(folder)) as archive:
        return {
            "dossiers": dict(monitor_store.player_histories.items()),
            "details": dict(monitor_store.evidence.items()),
            "archive": {one.game: archive.get(one.game) for one in archive.summaries()},
            "scores": dict(monitor_store.scores.items()),
        }


async def worker_tables(cluster):
    return {
        name: await read_table(cluster, name)
        for name in ("dossiers", "details", "archive", "scores")
    }


def some_games():
    games = [*later(CY, under="Ann"), *later(BO, 6), *later(ANN, 20, under="Bo")]
    return [replace(game, id=f"g{number}") for number, game in enumerate(games)]


async def test_two_workers_reach_what_the_embedded_monitors_do(
    enrolled, kibitzd, worker, cluster, options, bundle, tmp_path
):
    workers = [worker(), worker()]
    file, folder = write(tmp_path / "games.pgn", some_games()), tmp_path / "data"
    await asyncio.to_thread(kibitzd, "replay", file, "--speed", "max", "--no-engine")
    raised, expected = journalled(folder, "alert"), embedded_tables(folder)
    assert {alert["player"] for alert in raised} == {"Ann", "Bo"}
    for one in workers:
        await one.says("processing")

    async with serving(site_settings(folder, **options), bundle):
        await eventually(lambda: worker_tables(cluster), expected)
    sent = [json.loads(value) for _, value in await messages(cluster, "alerts")]
    unstamped = {"origin": "", "seq": 0, "at": ""}
    assert {a["id"]: a for a in sent} == {a["id"]: a | unstamped for a in raised}
    public = [(key.decode(), json.loads(value)) for key, value in await messages(cluster, "events")]
    assert {event["type"] for _, event in public} == {
        "game_started",
        "prediction",
        "move",
        "game_ended",
    }
    assert all(key == event["game"] for key, event in public)

    line = ("--kafka", cluster.brokers[0], "--data-dir", tmp_path / "elsewhere")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KIBITZD_KAFKA_PREFIX", cluster.prefix)
        gathered = await asyncio.to_thread(kibitzd, "scoreboard", *line)
        assert (await asyncio.to_thread(kibitzd, "export", tmp_path / "out", *line))[0] == 0
    assert gathered[1] == kibitzd("scoreboard")[1] != ""
    assert embedded_tables(tmp_path / "elsewhere")["archive"] == expected["archive"]


async def test_two_daemons_double_nothing_and_share_alerts_and_dismissals(
    enrolled, worker, cluster, options, bundle, tmp_path
):
    worker()
    folders, games = [tmp_path / "data", tmp_path / "twin"], some_games()[:24]
    shutil.copytree(enrolled.folder, folders[1] / "profiles")
    async with (
        serving(site_settings(folders[0], **options), bundle) as one,
        serving(site_settings(folders[1], **options), bundle) as two,
    ):
        for game in games:
            await asyncio.gather(one.show(game), two.show(game))

        async def counted():
            tables = await worker_tables(cluster)
            lines = scoreboard(map(decode_game_score, tables["scores"].values()), 0)
            player_histories = list(map(decode_player_history, tables["dossiers"].values()))
            return sum(line.moves for line in lines), [
                (len(d.entries), len(d.games())) for d in player_histories
            ]

        await eventually(counted, (sum(len(game.moves) for game in games), [(48, 24)]))
        await until(lambda: all(journalled(folder, "alert") for folder in folders))
        assert "alert" in (page := await two.get("/review?player=Ann")) and "Dismiss" in page
        (alert,) = journalled(folders[0], "alert")
        form = {"player": "Ann", "episode": alert["episode"], "note": "her coach"}
        await one.request("/review/dismiss", method="POST", data=form)
        await until(lambda: journalled(folders[1], "alert")[-1]["state"] == "dismissed")
        assert "her coach" in await two.get("/review?player=Ann")
    assert [a["state"] for a in journalled(folders[0], "alert")] == ["open", "dismissed"]


async def test_a_worker_killed_under_backlog_and_a_malformed_message_leave_exact_tables(
    worker, cluster, tmp_path
):
    told = [evidence(game, -1, player=f"p{player}") for game in range(20) for player in range(250)]
    pairs = [(event.player.encode(), msgspec.json.encode(event)) for event in told]
    junk = [
        (b"p1", b"{"),
        (None, b"\xff"),
        (b"p2", b'{"type":"evidence"}'),
        (b"wrong", pairs[0][1]),
    ]
    await produce(cluster, "evidence", [*pairs, *junk])

    async def entries():
        return sum(
            len(decode_player_history(d).entries)
            for d in (await read_table(cluster, "dossiers")).values()
        )

    doomed = worker()
    async with cluster.reader(
        cluster.changelog("details"),
        (await cluster.prepare(tables=True))[cluster.changelog("details")],
    ) as reader:
        await asyncio.wait_for(reader.getone(), PATIENCE_S)
    doomed.kill()
    assert 0 <= await entries() < len(told)
    heir = worker()
    await eventually(entries, len(told))
    await heir.says("total=4")
    assert len(await read_table(cluster, "details")) == len(told)
    assert set(await messages(cluster, "rejects")) == set(junk)
    heir.popen.terminate()
    assert await heir.exits() == 0
    assert list(tmp_path.rglob("in-step")), "its tables would be rebuilt after a clean stop"


@asynccontextmanager
async def processing(cluster, folder, meddle, session_s=6):
    """A worker in this process, so that Faust can be made to do at will what it does rarely."""
    await cluster.prepare(tables=True)
    meddle(processor := FaustWorker(cluster, 4, folder, load_thresholds(), 0.01, session_s))
    try:
        await processor.app.start()
        yield processor
    finally:
        await processor.stop()


def about_ann(games):
    return [(b"ann", msgspec.json.encode(evidence(game, -1))) for game in games]


async def details(cluster):
    return len(await read_table(cluster, "details"))


async def test_messages_that_come_as_tables_are_restored_are_not_thrown_away(cluster, tmp_path):
    await produce(cluster, "evidence", about_ann([0]))
    async with processing(cluster, tmp_path / "first", lambda _: None):
        await eventually(lambda: details(cluster), 1)
    await produce(cluster, "evidence", about_ann(range(1, 20)))

    def linger(processor):
        consumer = processor.app.consumer
        seek, take = consumer.perform_seek, processor._take

        async def seek_slowly():
            await seek()
            await asyncio.sleep(3)

        async def take_later(*arguments):
            await processor.app.tables.recovery.completed.wait()
            await take(*arguments)

        consumer.perform_seek, processor._take = seek_slowly, take_later

    async with processing(cluster, tmp_path / "second", linger):
        await eventually(lambda: details(cluster), 20)


async def test_messages_that_faust_skips_are_fetched_again_and_committed(cluster, tmp_path):
    def skip(processor):
        deliver = processor.app.consumer.callback

        async def deliver_some(message):
            if message.offset not in (0, 1, 5):
                await deliver(message)

        processor.app.consumer.callback = deliver_some

    async def uncommitted():
        places = [TopicPartition(cluster.topic("evidence"), number) for number in range(4)]
        async with cluster.reader(cluster.topic("evidence"), 4) as reader:
            ends = await reader.end_offsets(places)
        return [one.offset for at in places async for one in cluster.span(at, None, ends[at])]

    await produce(cluster, "evidence", about_ann(range(8)))
    assert await uncommitted() == list(range(8))
    # A worker that loses its place in the group on a busy machine is given messages again.
    async with processing(cluster, tmp_path, skip, session_s=60) as processor:
        await eventually(lambda: details(cluster), 8)
        await eventually(uncommitted, [])
    assert processor.counts["evidence"] == 8


async def test_a_message_is_not_counted_as_done_when_kafka_fails_in_the_middle(cluster, tmp_path):
    def fail(processor):
        processor._send = AsyncMock(side_effect=KafkaTimeoutError)

    await produce(cluster, "evidence", [(b"ann", b"{"), *about_ann([0])])
    async with processing(cluster, tmp_path, fail) as processor:
        await until(lambda: processor.app.crashed)
    async with processing(cluster, tmp_path, lambda _: None):
        await eventually(lambda: messages(cluster, "rejects"), [(b"ann", b"{")])


async def test_a_change_that_the_changelog_refuses_is_made_again(worker, cluster):
    async def limit_changelog(size):
        settings = {"cleanup.policy": "compact", "max.message.bytes": str(size)}
        topic = ConfigResource(ConfigResourceType.TOPIC, cluster.changelog("archive"), settings)
        await (admin := AIOKafkaAdminClient(**cluster.options)).start()
        await admin.alter_configs([topic])
        await admin.close()

    record = StoredGame.of(game_of(random_script(1).pgn()))
    flags = dict.fromkeys(("partial", "replayed", "backfilled"), False)
    summary = GameSummary(
        id="s1", game="g1", record=record, source="game", lag_plies=0, seen=now(), calls=[], **flags
    )
    await cluster.prepare(tables=True)
    await limit_changelog(100)
    await produce(cluster, "games", [(b"g1", msgspec.json.encode(summary))])
    await worker().says("max.message.bytes")
    await limit_changelog(1 << 20)
    await eventually(lambda: read_table(cluster, "archive"), {"g1": msgspec.json.encode([summary])})


async def test_variables_meant_for_other_programs_do_not_steer_a_worker(tmp_path, monkeypatch):
    strays = {"BROKER_URL": "kafka://127.0.0.1:1", "APP_VERSION": "2", "APP_WEB_ENABLED": "1"}
    for name, value in (strays | {"APP_DATADIR": str(tmp_path / "other")}).items():
        monkeypatch.setenv(name, value)
    cluster = Cluster(("127.0.0.1:9",))
    conf = FaustWorker(cluster, 1, tmp_path, load_thresholds(tmp_path), 0.01, 6).app.conf
    assert [url.port for url in conf.broker] == [9]
    assert (conf.id, conf.datadir, conf.web_enabled) == ("kibitzd", tmp_path, False)


async def test_a_broker_that_is_down_at_start_or_later_loses_nothing(
    broker, worker, cluster, options, bundle, tmp_path
):
    broker.kill()
    worker()
    async with serving(site_settings(tmp_path / "data", **options), bundle) as site:
        for number in range(4):
            await site.show(random_script(number))
            assert site.service.recorder.counts["prediction"] == 40 * (number + 1)
            await asyncio.to_thread(broker.kill if number % 2 else broker.start)
            if number == 0:
                await eventually(lambda: worker_tables(cluster), embedded_tables(tmp_path / "data"))
        await site.show(random_script(4))
        await asyncio.to_thread(broker.start)
        await eventually(lambda: worker_tables(cluster), embedded_tables(tmp_path / "data"))
    relayed = {json.loads(value)["seq"] for _, value in await messages(cluster, "events")}
    assert relayed == {
        e["seq"] for e in journalled(tmp_path / "data") if e["type"] != "game_summary"
    }


async def test_tls_and_sasl_and_the_example_consumer(
    broker, worker, cluster, options, bundle, pool, kibitzd, tmp_path
):
    (password := tmp_path / "password").write_text(PASSWORD + "\n")
    secure = options | {
        "kafka": broker.secure,
        "kafka_ca_file": str(broker.certificate),
        "kafka_sasl": "PLAIN",
    }
    secure |= {"kafka_username": "kibitzd", "kafka_password_file": str(password)}
    variables = {f"KIBITZD_{name.upper()}": str(value) for name, value in secure.items()}
    worker(**variables)
    async with serving(site_settings(tmp_path / "data", **secure), bundle, pool) as site:
        await site.show(scripted(f"{LEGAL} Nxe5"))
        await eventually(lambda: worker_tables(cluster), embedded_tables(tmp_path / "data"))

    example = (
        sys.executable,
        ROOT / "examples/consumer.py",
        broker.address,
        cluster.topic("events"),
    )
    consumer = await asyncio.create_subprocess_exec(*example, stdout=asyncio.subprocess.PIPE)
    try:
        line = await asyncio.wait_for(consumer.stdout.readline(), PATIENCE_S)
    finally:
        consumer.kill()
        await consumer.wait()
    assert line.startswith(b"game0001 Nxe5 Gives up the queen")

    password.write_text("wrong")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        status, out, err = await asyncio.to_thread(kibitzd, "doctor")
    assert status == 1 and "FAIL  kafka" in out and "wrong" not in out + err
