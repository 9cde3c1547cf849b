"""Agents, networks, objectives, and the one learner step that serves them all."""

from agents.agent import Agent, Player
from agents.learner import Learner
from agents.learner import LearnerState as LearnerState
from agents.networks.architecture import Architecture
from agents.networks.network import Network, Output, make_network
from agents.objectives.actor_critic import ActorCritic
from agents.objectives.alphastar import AlphaStarLoss
from agents.objectives.alphazero import AlphaZero
from agents.objectives.base import Objective as Objective
from agents.objectives.base import StatefulObjective
from agents.objectives.distillation import Distillation as Distillation
from agents.objectives.imitation import Imitation
from agents.objectives.impala import Impala
from agents.objectives.magnet import Magnet
from agents.objectives.ppo import PPO
from agents.objectives.q_learning import QLearning
from agents.objectives.target_network import TargetNetwork
from agents.objectives.teacher import TeacherKL
from agents.population import Population
from agents.search import Search
from agents.unroll import Rewards, Unroll, forward

__all__ = [
    "PPO",
    "ActorCritic",
    "Agent",
    "AlphaStarLoss",
    "AlphaZero",
    "Architecture",
    "Imitation",
    "Impala",
    "Learner",
    "Magnet",
    "Network",
    "Output",
    "Player",
    "Population",
    "QLearning",
    "Rewards",
    "Search",
    "StatefulObjective",
    "TargetNetwork",
    "TeacherKL",
    "Unroll",
    "forward",
    "make_network",
]
