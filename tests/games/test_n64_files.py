"""Game files, pointer chains and Smash 64's rewards, on RAM that is built here."""

import gzip
import hashlib
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from games import GameError
from games.n64 import files, memory
from games.n64.reading import Reader
from games.people.pads import Pad

SMASH = files.describe("smash64")


def ram_with(*entries):
    """Writes `(address, format, value)` as the console does, and swaps words as the core does."""
    console = bytearray(2**21)
    for address, layout, value in entries:
        struct.pack_into(f">{layout}", console, address - 0x80000000, value)
    return memoryview(np.frombuffer(console, ">u4").astype("<u4")).cast("B")


def smash(stocks=(2, 2), damage=(0, 0), block=0x800A4D08, pool=0x80140000):
    entries = [(0x800A50E8, "I", block), (0x80130D84, "I", pool)]
    for port, (record, fighter) in enumerate([(block + 0x20, pool), (block + 0x94, pool + 0xB50)]):
        position = pool + 0x8000 + 0x100 * port
        entries += [(record + 3, "B", (9, 2)[port]), (record + 0xB, "b", stocks[port])]
        entries += [(record + 0x4C, "i", damage[port]), (fighter + 0x78, "I", position)]
        entries += [(position, "f", 1000 * port - 500), (position + 4, "f", 250 * port)]
        entries += [(fighter + 0x44, "i", 1 - 2 * port), (fighter + 0x48, "f", 12.5)]
        entries += [(fighter + 0x4C, "f", -25 * port), (fighter + 0x148, "B", port)]
    return Reader(SMASH).values(ram_with(*entries))


def written(tmp_path, text):
    (tmp_path / "game.toml").write_text(text)
    return str(tmp_path / "game.toml")


@given(st.sampled_from(list(memory.TYPES)), st.integers(0, 99), st.integers(0, 3), st.data())
def test_a_chain_finds_what_the_console_wrote(kind, slot, port, data):
    layout = memory.TYPES[kind]
    size = struct.calcsize(layout)
    half = 2 ** (8 * size - 1)
    whole = st.integers(-half, half - 1) if kind[0] == "s" else st.integers(0, 2 * half - 1)
    value = data.draw(st.floats(-1024, 1024, width=32) if kind == "f32" else whole)
    pointers = (0x80000010, "I", 0x80001000), (0x80001000 + 8 * port, "I", 0xA0002004)
    ram = ram_with(*pointers, (0x80002000 + size * slot, layout, value))
    place = memory.Place.of("v", f"[[0x80000010] + 8 * port] - 4 + {size * slot}", kind, port)
    assert place.read(ram) == value
    place.write(ram, 0)
    assert ram == ram_with(*pointers)


@pytest.mark.parametrize("pointer", [0, 0x7FFFFFFC, 0x80200000, 0xB0000000, 0x80000002])
def test_a_bad_pointer_names_its_field_and_address(pointer):
    place = memory.Place.of("damage", "[0x80000010]", "s32", 1)
    with pytest.raises(memory.BadPointer, match=f"damage of port 1 leads to {pointer:#010x}"):
        place.read(ram_with((0x80000010, "I", pointer)))


@pytest.mark.parametrize("block", [0x800A4D08, 0x80100000])
def test_smash_is_read_wherever_its_match_lies(block):
    first, second = smash((3, 0), (17, 142), block=block, pool=block + 0xA0000)
    assert [*first.values()] == [9, 3, 17, -500, 0, 12.5, 0, 1, 0]
    assert [*second.values()] == [2, 0, 142, 500, 250, 12.5, -25, -1, 1]
    assert [*first] == ["character", "stocks", "damage", "x", "y", "vx", "vy", "facing", "jumps"]


@pytest.mark.parametrize(
    ("stocks", "damage", "rewards", "over", "lead"),
    [
        ((0, 0), (40, 65), (0.15, 0.1), False, 0),
        ((0, 0), (10, 50), (0, 0), False, 0),  # healing pays nobody
        ((0, -1), (30, 0), (1, -1), True, 1),
        ((-1, 0), (0, 60), (-0.9, 1), True, -1),
        ((-1, -1), (0, 0), (0, 0), True, 0),  # a double knock-out
    ],
)
def test_smash_pays_as_the_paper_does(stocks, damage, rewards, over, lead):
    reader, before, after = Reader(SMASH), smash((0, 0), (30, 50)), smash(stocks, damage)
    assert [reader.reward(before, after, seat) for seat in (0, 1)] == pytest.approx(rewards)
    assert (reader.is_over(after), reader.lead(after, 0)) == (over, lead)


def test_a_file_may_charge_for_damage_taken(tmp_path):
    game = files.describe(written(tmp_path, 'extends = "smash64"\nrewards.taken.weight = -0.01'))
    assert Reader(game).reward(smash(), smash(damage=(30, 10)), 0) == pytest.approx(-0.2)


def test_features_put_the_player_first_and_say_who_it_is():
    reader, values = Reader(SMASH), smash(damage=(10, 70))
    first, second = (np.array(reader.features(values, seat)) for seat in (0, 1))
    assert len(first) == reader.size == 44
    assert (first[:12].argmax(), first[13], second[:12].argmax(), second[13]) == (9, 0.1, 2, 0.7)
    assert (first[:20] == second[20:40]).all()
    assert (first[40:].tolist(), second[40:].tolist()) == ([0.5, 0.125, 1, 0], [-0.5, -0.125, 0, 1])


def test_flat_actions_are_the_product_of_the_heads():
    (flat,) = files.describe("n64_fighter_flat").heads().values()
    assert len({*flat}) == 36
    assert flat[(1 * 3 + 1) * 4 + 2] == Pad(frozenset("B"), -80, 80)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "# Pokémon\n" + (files.SHIPPED / "smash64.toml").read_text()
    (path := tmp_path / "Smash.TOML").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert files.describe(str(path)) == SMASH


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fields.x.at = \"__import__('os').system('true')\"", "is not an address"),
        ('fields.x.at = "[[0x80000000] + 4"', "is not an address"),
        ('fields.x.type = "u64"', "u64"),
        ("frameskip = 2", "unknown field `frameskip`"),
        ("frame_skip = 0", "frame_skip"),
        ('rewards.fall.field = "lives"', "rewards.fall names 'lives'"),
        ("rewards.fall.weight = nan", "weight"),
        ('ends.time.field = "timer"', "at_least or at_most"),
        ('actions.button = ["X"]', "the action 'X'"),
        ('actions.button = ["x=81"]', "the action 'x=81'"),
        ("ports = [1, 1]", "two different ports"),
        ("start.write.restart = 256", "no u8 holds"),
        ("format = 2", "this release reads 1"),
        ('solo = "smash"', "Shipped: n64_fighter"),
        ("rom = 3", "a name in quotes"),
        ("players = two", "not valid TOML.*line 2"),
        pytest.param("#" * 100_000, "the limit", id="long"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, line, message):
    with pytest.raises(GameError, match=message):
        files.describe(written(tmp_path, f'extends = "n64_fighter"\n{line}'))


def test_a_file_cannot_extend_itself(tmp_path):
    with pytest.raises(GameError, match="extends itself"):
        files.describe(written(tmp_path, 'extends = "game.toml"'))


@pytest.mark.parametrize("unit", ["u1", "u2", "u4"])
def test_a_rom_loads_in_each_byte_order_and_a_wrong_one_is_refused(tmp_path, unit):
    rom = Path(files.describe("n64_fighter").rom).read_bytes()
    (tmp_path / "my rom").write_bytes(np.frombuffer(rom, unit).byteswap().tobytes())
    fighter = files.describe(written(tmp_path, 'extends = "n64_fighter"\nrom = "my rom"'))
    assert files.read_rom(fighter) == rom
    with pytest.raises(GameError, match=f"{hashlib.sha1(rom).hexdigest()}.* {SMASH.sha1}"):
        files.read_rom(files.describe(written(tmp_path, 'extends = "smash64"\nrom = "my rom"')))


def test_what_is_no_rom_or_state_is_refused(tmp_path):
    with pytest.raises(GameError, match="yours to supply"):
        files.read_rom(SMASH)
    (path := tmp_path / "a").write_bytes(b"PK\3\4")
    with pytest.raises(GameError, match="Unpack the archive"):
        files.read_rom(files.describe(written(tmp_path, 'extends = "smash64"\nrom = "a"')))
    with pytest.raises(GameError, match="is no state"):
        files.read_state(path)
    path.write_bytes(gzip.compress(bytes(files.MAX_STATE_BYTES + 1), 1))
    with pytest.raises(GameError, match="the limit"):
        files.read_state(path)
