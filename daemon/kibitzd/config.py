"""Settings. A flag beats a `KIBITZD_*` variable, which beats a key in the file."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

import msgspec
import platformdirs
from msgspec import Meta

from kibitzd_models.engine.ladder import EffortName
from kibitzd_models.errors import InputError
from kibitzd_models.game.time_control import possible_time_controls
from kibitzd_models.io.conventions import Conventions, DateOrder
from kibitzd_models.io.text_files import read_text, user_path

Seconds = Annotated[float, Meta(gt=0, le=86400)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
CountOrZero = Annotated[int, Meta(ge=0, le=1000)]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """docs/configuration.md describes each of these."""

    data_dir: str = platformdirs.user_data_dir("kibitzd")
    events: str | None = None
    quiet: bool = False
    log_format: Literal["text", "json"] = "text"
    journal_mb: Annotated[int, Meta(ge=1)] = 2000

    web: bool = True
    listen: str | None = None
    hosts: list[str] = []
    delay: list[str] = []

    time_control: str | None = None
    date_order: DateOrder | None = None

    model: str = "auto"
    shadow: list[str] = []
    device: str = "auto"
    top_moves: Count = 5
    batch_size: Count = 256
    batch_wait_ms: Annotated[float, Meta(ge=0, le=1000)] = 5
    engine: str | bool = True
    engines: Count | None = None
    effort: EffortName | Annotated[int, Meta(ge=1, le=10**12)] | None = None

    fair_play: bool = True
    alert_budget: Annotated[float, Meta(gt=0)] | None = None
    roster_size: Annotated[int, Meta(ge=1)] | None = None
    expire_players_days: Annotated[float, Meta(ge=1, le=36_500)] | None = None

    targets: list[str] = []
    players: str | None = None
    speeds: list[str] = []
    rated: bool = False
    both_listed: bool = False
    quota: list[str] = []
    max_games: Count = 300

    lichess_url: str = "https://lichess.org"
    token_file: str | None = None
    contact: str | None = None
    game_streams: CountOrZero = 7
    broadcast_streams: CountOrZero | None = None
    poll_s: Seconds = 2
    discover_s: Seconds = 5
    pause_s: Seconds = 60
    silence_s: Seconds = 90
    backoff_s: Seconds = 30

    webhook: Annotated[str, Meta(pattern=r"^https?://[^/\s]+")] | None = None
    webhook_format: Literal["auto", "event", "discord", "slack"] = "auto"
    kafka: str | None = None
    kafka_prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,100}$")] = "kibitzd"
    kafka_partitions: Annotated[int, Meta(ge=1, le=256)] = 8
    kafka_session_s: Annotated[float, Meta(ge=6, le=30)] = 20
    kafka_tls: bool = False
    kafka_ca_file: str | None = None
    kafka_cert_file: str | None = None
    kafka_sasl: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    kafka_username: str | None = None
    kafka_password_file: str | None = None

    @property
    def conventions(self) -> Conventions:
        """Raises `InputError` if the time control is itself in doubt."""
        controls = possible_time_controls(self.time_control) if self.time_control else (None,)
        if len(controls) != 1:
            raise InputError(
                f"--time-control cannot be {self.time_control!r}; give its units, as in "
                "25min+10s or 60s+0s, or write it in seconds, as in 40/5400+30:1800+30"
            )
        return Conventions(controls[0], self.date_order)

    @property
    def folder(self) -> Path:
        return user_path(self.data_dir)

    @property
    def heads_folder(self) -> Path:
        return self.folder / "refiners"

    @property
    def profiles(self) -> Path:
        return self.folder / "profiles"

    @property
    def cache(self) -> Path:
        return self.folder / "cache"


_TYPES = {field.name: field.type for field in msgspec.structs.fields(Settings)}


def load_settings(flags: Mapping[str, Any], environment: Mapping[str, str]) -> Settings:
    """Raises `InputError`, naming where a bad value came from."""
    values: dict[str, Any] = {}
    if config := flags.get("config") or environment.get("KIBITZD_CONFIG"):
        for name, value in _read_file(user_path(config)).items():
            values[name] = _convert(name, value, f"{name} in {config}")
    for name in _TYPES:
        if text := environment.get(variable := f"KIBITZD_{name.upper()}"):
            values[name] = _convert(name, text, variable)
        if flags.get(name) not in (None, []):
            values[name] = _convert(name, flags[name], "--" + name.replace("_", "-"))
    settings = Settings(**values)
    _ = settings.conventions  # so that a slip is reported at once
    return settings


def read_token(settings: Settings, environment: Mapping[str, str]) -> str | None:
    """Never a setting itself, so that it cannot end up in a log or a process list."""
    where = "KIBITZD_TOKEN" if environment.get("KIBITZD_TOKEN") else "LICHESS_TOKEN"
    token = environment.get(where, "")
    if file := settings.token_file or credential("token", environment):
        where, token = file, read_text(user_path(file))
    elif not token:
        return None
    if not re.fullmatch(r"\w+", token.strip(), re.ASCII):
        raise InputError(
            f"{where} should hold only a Lichess token: letters, digits and underscores"
        )
    return token.strip()


def credential(name: str, environment: Mapping[str, str]) -> str | None:
    """The file of one that systemd has loaded, unless it is the unit's empty default."""
    path = Path(environment.get("CREDENTIALS_DIRECTORY", ""), name)
    loaded = "CREDENTIALS_DIRECTORY" in environment and path.is_file()
    return str(path) if loaded and path.read_bytes().strip() else None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(text := read_text(path).replace("\xa0", " "))
    except RecursionError:
        raise InputError(f"{path} nests lists or tables; no setting needs that") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}{_advice(text, error)}") from error
    table = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for key in table.keys() - _TYPES.keys():
        close = difflib.get_close_matches(key, _TYPES, 1)
        hint = f"did you mean {close[0]!r}?" if close else "see docs/configuration.md"
        raise InputError(f"{path} has an unknown key {key!r}; {hint}")
    return table


def _advice(text: str, error: ValueError) -> str:
    """For the slips that people who do not write TOML make in it."""
    at = re.search(r"line (\d+)", str(error))
    line = text.rstrip().split("\n")[int(at[1]) - 1 if at else -1 :][:1]
    for pattern, advice in (
        ("[“”„\u2018\u2019]", "use plain quotes, not a word processor's"),
        (r'".*\\', "put a Windows path in single quotes"),
        (r"=\s*[A-Za-z~/@.]", 'put text in "quotes", and write true and false in lower case'),
        (r"^\s*[\w-]+\s*:", "write each setting as key = value"),
    ):
        if line and re.search(pattern, line[0][:500]):
            return f"; {advice}"
    return ""


def _convert(name: str, value: Any, where: str) -> Any:
    if get_origin(_TYPES[name]) is list and isinstance(value, str):
        value = value.replace(",", " ").split()
    if name == "engine" and str(value).lower() in ("true", "false", "1", "0"):
        value = str(value).lower() in ("true", "1")
    if name == "effort" and isinstance(value, str) and re.fullmatch(r"\d[\d,_]{0,20}", value):
        value = int(re.sub("[,_]", "", value))
    try:
        return msgspec.convert(value, _TYPES[name], strict=False)
    except msgspec.ValidationError as error:
        if name == "effort":
            raise InputError(
                f"{where} cannot be {value!r:.200}; "
                "use quick, normal, deep or a number of nodes, such as 1000000"
            ) from error
        raise InputError(f"{where} cannot be {value!r:.200}: {error}") from error
