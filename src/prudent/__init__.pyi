from .errors import ModelError as ModelError
from .errors import NotConverged as NotConverged
from .table.mdp import MDP as MDP
