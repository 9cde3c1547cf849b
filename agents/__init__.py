"""Networks, objectives, and the one learner step that serves them all."""

from agents.learner import Learner, LearnerState
from agents.networks.architecture import Architecture
from agents.networks.network import Network, Output, make_network
from agents.objectives import PPO, ActorCritic, Imitation, Impala, Objective, QLearning
from agents.policy import Agent
from agents.unroll import Rewards, Unroll

__all__ = [
    "PPO",
    "ActorCritic",
    "Agent",
    "Architecture",
    "Imitation",
    "Impala",
    "Learner",
    "LearnerState",
    "Network",
    "Objective",
    "Output",
    "QLearning",
    "Rewards",
    "Unroll",
    "make_network",
]
