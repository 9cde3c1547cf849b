"""MineRL's ObtainDiamond under the game contract, and a reader of its MineRL-v0 demonstrations.

Guss et al., "MineRL: A Large-Scale Dataset of Minecraft Demonstrations". Minecraft itself has not
been run with this code.
"""

from games.minerl.game import adapt

__all__ = ["adapt"]
