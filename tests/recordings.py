"""Folders as MineRL and Crafter write them, and an environment with ObtainDiamond's spaces."""

import av
import gymnasium
import numpy as np
from gymnasium import spaces

from games import minerl

BUTTONS = ("forward", "back", "left", "right", "jump", "sneak", "sprint", "attack")
TOOLS = ["wooden_axe", "wooden_pickaxe", "stone_axe", "stone_pickaxe", "iron_axe", "iron_pickaxe"]
ENUMS = {
    "place": ["none", "dirt", "stone", "cobblestone", "crafting_table", "furnace", "torch"],
    "equip": ["none", "air", *TOOLS],
    "craft": ["none", "torch", "stick", "planks", "crafting_table"],
    "nearbyCraft": ["none", *TOOLS, "furnace"],
    "nearbySmelt": ["none", "iron_ingot", "coal"],
}
HELD = [*ENUMS["equip"], "other"]
ITEMS = ["coal", "cobblestone", "crafting_table", "dirt", "furnace", "iron_ingot", "iron_ore"]
ITEMS = sorted([*ITEMS, "log", "planks", "stick", "stone", "torch", *TOOLS])
FRAMES = 12


def write_minerl(folder, spelling="$", lead=5, treechop=False):
    """Twelve frames: 4 forward, 2 idle, 3 turning by 9°, planks, 2 forward.

    Frame t is red at 20 t, and has t logs.
    """
    forward, camera = np.int64([1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 1]), np.zeros((FRAMES, 2), "f4")
    camera[6:9, 1] = 9
    action = {name: np.zeros(FRAMES, int) for name in BUTTONS}
    action |= {"forward": forward, "camera": camera, "attack": np.ones(FRAMES, int)}
    codes = {name: np.zeros(FRAMES, int) for name in ENUMS}
    codes["craft"][9] = ENUMS["craft"].index("planks")
    counts, held = np.zeros((FRAMES + 1, 18), int), np.full(FRAMES + 1, HELD.index("iron_pickaxe"))
    counts[:, ITEMS.index("log")] = np.arange(FRAMES + 1)
    wear = {"damage": np.full(FRAMES + 1, 781), "maxDamage": np.full(FRAMES + 1, 1562)}

    arrays = {"reward": np.float32([0, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0])}
    arrays |= {f"action{'_' if spelling == '_' else '$'}{k}": v for k, v in action.items()}
    if spelling == "_" and not treechop:
        arrays |= {f"action_{name}": code for name, code in codes.items()}
        arrays |= {f"observation_{k}": v for k, v in (wear | {"type": held}).items()}
        arrays["observation_inventory"] = counts
    elif not treechop:
        arrays |= {f"action${name}": np.array(ENUMS[name])[code] for name, code in codes.items()}
        arrays |= {f"observation$inventory${item}": counts[:, i] for i, item in enumerate(ITEMS)}
        hand = spelling.join(["observation$equipped_items", "mainhand", ""])
        arrays |= {hand + k: v for k, v in (wear | {"type": np.array(HELD)[held]}).items()}
    folder.mkdir(parents=True)
    np.savez_compressed(folder / "rendered.npz", **arrays)
    colours = [(0, 0, 255)] * lead + [(20 * t, 0, 0) for t in range(FRAMES + 1)]
    write_video(folder / "recording.mp4", colours[max(-lead, 0) :])
    return folder


def write_video(path, colours, side=64):
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 20, width=side, height=side, options={"crf": "5"})
        for colour in colours:
            picture = np.full((side, side, 3), colour, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        video.mux(stream.encode(None))


def write_crafter(path, prefix="inventory_"):
    """Seven steps beside a tree: noop, left, do, do, a table, a diamond by magic, noop."""
    action = np.array([0, 0, 1, 5, 5, 8, 5, 0])
    names = ["sapling", "wood", "stone", "coal", "iron", "diamond"]
    names += [f"{k}_{tool}" for k in ("wood", "stone", "iron") for tool in ("pickaxe", "sword")]
    amounts = dict.fromkeys(names, action * 0)
    amounts |= dict.fromkeys(("health", "food", "drink", "energy"), np.array([0] + [9] * 7))
    amounts |= {"wood": [0, 0, 0, 1, 2, 0, 0, 0], "diamond": [0, 0, 0, 0, 0, 0, 1, 1]}
    semantic = np.full((8, 64, 64), 2, np.uint8)
    semantic[:, 1, 30], semantic[:, 2, 30], semantic[:, 2, 28], semantic[0] = 6, 13, 15, 0
    image = np.zeros((8, 64, 64, 3), np.uint8) + np.arange(8, dtype=np.uint8)[:, None, None, None]
    path.parent.mkdir(parents=True, exist_ok=True)
    places = np.array([[0, 0]] + [[2, 30]] * 7)
    arrays = {prefix + name: amount for name, amount in amounts.items()}
    np.savez(path, image=image, action=action, semantic=semantic, player_pos=places, **arrays)
    return path


class Enum(spaces.Discrete):
    """MineRL 0.4's: it sorts its values, and takes and gives names."""

    def __init__(self, values):
        super().__init__(len(values))
        self.values = sorted(values)

    def sample(self):
        return self.values[super().sample()]

    def contains(self, name):
        return name in self.values


class ObtainDiamond(gymnasium.Env):
    """Pays 1 for each frame of crafting planks, ends after 50, and keeps its actions."""

    def __init__(self, enum=Enum):
        hand = {name: spaces.Box(-1, 1562, (), int) for name in ("damage", "maxDamage")}
        self.observation_space = spaces.Dict(
            pov=spaces.Box(0, 255, (64, 64, 3), np.uint8),
            inventory=spaces.Dict({item: spaces.Box(0, 2304, (), int) for item in ITEMS}),
            equipped_items=spaces.Dict(mainhand=spaces.Dict(hand | {"type": enum(HELD)})),
        )
        self.action_space = spaces.Dict(
            {name: spaces.Discrete(2) for name in BUTTONS}
            | {name: enum(values) for name, values in ENUMS.items()}
            | {"camera": spaces.Box(-180, 180, (2,))}
        )
        self.held = "iron_pickaxe" if enum is Enum else HELD.index("iron_pickaxe")

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return self._seen(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.actions.append(action)
        return self._seen(), float(action["craft"] == "planks"), len(self.actions) == 50, False, {}

    def _seen(self):
        return {
            "pov": np.full((64, 64, 3), (20 * len(self.actions) % 256, 0, 0), np.uint8),
            "inventory": dict.fromkeys(ITEMS, 0) | {"log": len(self.actions)},
            "equipped_items": {"mainhand": {"type": self.held, "damage": 781, "maxDamage": 1562}},
        }


def minecraft():
    return minerl.adapt(ObtainDiamond)


def random_othello(seed):
    """The moves of a whole random game in OpenSpiel, passes included, and Black's return."""
    import pyspiel

    state, rng = pyspiel.load_game("othello").new_initial_state(), np.random.default_rng(seed)
    while not state.is_terminal():
        state.apply_action(rng.choice(state.legal_actions()))
    return state.history(), state.returns()[0]


def othello_pgn(moves, result="*", **tags):
    """As the WTHOR base is written: with no passes, and with names."""
    tags = {"Event": "?", "Black": "Ada Quill", "White": "Bo Reed", "Result": result} | tags
    squares = [f"{'ABCDEFGH'[move % 8]}{move // 8 + 1}" for move in moves if move != 64]
    lines = [f'[{name} "{value}"]' for name, value in tags.items()]
    lines += [f"{i // 2 + 1}. {' '.join(squares[i : i + 2])}" for i in range(0, len(squares), 2)]
    return "\n".join(lines) + "\n\n"
