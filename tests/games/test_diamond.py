import dataclasses

import numpy as np
import pytest

import games
from experiments.evaluation import matches, scores
from games.diamond import crafter, rewards
from games.diamond.symbols import FACING, OBSERVATIONS, Act, Item, Tile
from tests.recordings import write_crafter

pytestmark = pytest.mark.all_cores


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_it_keeps_the_contract_at_time_limits(observation):
    game = games.make("obtain_diamond", observation=observation)
    assert games.check(dataclasses.replace(game, max_steps=10), steps=25) == 4


@pytest.fixture(scope="module")
def played():
    """The bot's steps in 16 worlds, with pictures."""
    game = dataclasses.replace(games.make("obtain_diamond", observation="pixels"), max_steps=250)
    with matches.Engine(game, 16) as engine:
        moments = list(engine.moments("scripted", None, seed=0, noise=0.03))
    return [[m.step for m in moments if m.counts[world]] for world in range(16)], game.spec


def test_each_item_pays_once_and_a_diamond_ends_the_episode(played):
    totals = []
    for world, steps in enumerate(played[0]):
        totals.append(total := int(sum(step.reward[world, 0] for step in steps)))
        held = np.array([step.observation["inventory"][world, 0] for step in steps]) > 0
        for bit, name in enumerate(rewards.MILESTONES):
            if name.upper() in Item.__members__:
                had = held[:, Item[name.upper()]]
                paid = [int(step.reward[world, 0]) >> bit & 1 for step in steps]
                assert np.flatnonzero(paid).tolist() == np.flatnonzero(had)[:1].tolist()
        assert not held[:-1, Item.DIAMOND].any()
        assert total < 512 or (total == 1023 and steps[-1].terminated[world])
    figures = scores.results(np.array(totals)[:, None], played[1])
    assert figures["diamond_rate"] == np.mean(np.array(totals) >= 512) > 0
    assert figures["iron_pickaxe_rate"] > 0.5


def test_the_pictures_are_of_the_same_world_as_the_symbols(played):
    seen = [
        step.observation for step in played[0][0][:100] if step.observation["status"][0, 0, 8] > 0.7
    ]
    tiles = np.array(
        [s["pixels"][0, 0, :49].reshape(7, 7, 9, 7, 3).mean(axis=(1, 3)) for s in seen]
    )
    view = np.array([s["view"][0, 0] for s in seen])
    bare = ~view[..., Tile.ZOMBIE :].any(axis=-1)
    bare[:, 3, 4] = False
    assert (tiles[view[..., Tile.GRASS] & bare].argmax(axis=-1) == 1).all()


@pytest.mark.parametrize("prefix", ["inventory_", "ainventory_"])
def test_a_crafter_recording_pairs_each_picture_with_the_next_action(tmp_path, prefix):
    path = write_crafter(tmp_path / "a.npz", prefix)
    episode = crafter.read(path, ["pixels", "view", "status", "inventory"])
    assert episode.observation["pixels"][:, 0, 0, 0].tolist() == [1, 2, 3, 4, 5, 6]
    assert episode.action["action"].tolist() == [Act.LEFT, Act.DO, Act.DO, Act.PLACE_TABLE, Act.DO]
    assert (episode.reward.tolist(), episode.terminated) == ([0, 1, 0, 2, 512], True)

    view = episode.observation["view"][0]
    assert np.argwhere(view[..., Tile.TREE]).tolist() == [[3, 3]]
    assert np.argwhere(view[..., Tile.ZOMBIE]).tolist() == [[1, 4]]
    assert view[..., Tile.OUTSIDE].all(axis=0).tolist() == [True] * 2 + [False] * 7
    assert episode.observation["status"][:2, FACING].argmax(axis=1).tolist() == [3, 0]
