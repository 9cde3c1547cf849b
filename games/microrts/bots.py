"""The bots that come with the engine."""

from typing import Any, NamedTuple

BOTS = {
    "RandomBiasedAI": "ai.RandomBiasedAI",
    "LightRush": "ai.abstraction.LightRush",
    "WorkerRush": "ai.abstraction.WorkerRush",
    "Rojo": "ai.competition.rojobot.Rojo",
    "Coac": "ai.coac.CoacAI",
    "Mayari": "mayariBot.mayari",
    "NaiveMCTS": "ai.mcts.naivemcts.NaiveMCTS",
    "MixedBot": "ai.JZ.MixedBot",
    "Droplet": "GNS.Droplet",
    "Izanagi": "ai.competition.IzanagiBot.Izanagi",
    "Tiamat": "ai.competition.tiamat.Tiamat",
}
"""The classes of the bots that have short names."""


class Bot(NamedTuple):
    """A name, and the Java object that plays one episode."""

    name: str
    ai: Any
