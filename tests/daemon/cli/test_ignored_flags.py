import pytest

from kibitzd.cli.ignored_flags import ignored_flags
from kibitzd.cli.parser import build_parser


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("review a.pgn --model otter --device=cpu", "--model --device"),
        ("replay a.pgn --model otter --model bundled", "--model"),
        ("replay a.pgn --speed max --boards 3 --no-web --delay 5m", "--boards --delay"),
        ("replay a.pgn --speed 2 --boards 3 --delay 5m --delay 3plies --no-engine", ""),
        ("eval a.pgn --model otter --model bundled --plots out", ""),
        ("eval a.pgn --model otter --model bundled --ablation", "--ablation"),
        ("eval a.pgn --roster r.tsv --model otter --plots out", "--model --plots"),
        ("eval --brilliance l.tsv --model otter --model bundled", "--model"),
        ("train --refiner-only --positions 5", "--positions"),
        ("train --refiner-only --from bundled --curve a.pgn", "--from --curve"),
        ("train --brilliance l.tsv --refiner-games a.pgn --seed 1", "--refiner-games --seed"),
        ("eval --brilliance l.tsv --assistance --effort deep", "--assistance --effort"),
        ("eval a.pgn --sample 5 --helped 1", "--sample --helped"),
        ("eval a.pgn --assistance --sample 5 --device cpu", "--device"),
        ("eval a.pgn --predictions p.ndjson --effort deep", "--effort"),
        ("eval a.pgn --predictions p.ndjson --model otter --effort deep", ""),
        ("refit --brilliance l.tsv --other-engine sf --sample 5", "--sample"),
        ("demo --data-dir here", "--data-dir"),
        ("export --model otter", "--model"),
        ("export --model otter --freeze test", ""),
        ("erase -- --model", ""),
    ],
)
def test_flags_without_effect_are_found(line, flags):
    found = ignored_flags(line.split(), build_parser().parse_args(line.split()))
    assert [flag for flag, _ in found] == flags.split()


def test_the_user_is_warned_and_the_command_goes_on(kibitzd):
    status, _, log = kibitzd("profiles", "--model", "otter")
    assert status == 0 and "ignoring --model: `kibitzd profiles` does not use it" in log
