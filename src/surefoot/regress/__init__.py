"""Function classes, and the one fitted loop that FQI and FQE share. It knows arrays, and nothing of logs."""

from surefoot.regress.classes.forest import Forest
from surefoot.regress.classes.linear import Linear
from surefoot.regress.classes.network import Network
from surefoot.regress.classes.sklearn import Regressor
from surefoot.regress.classes.tabular import FiniteSet, Prototypes, Table
from surefoot.regress.fitted_q import fitted_q_evaluation
from surefoot.regress.fqi import Greedy, fitted_q_iteration
from surefoot.regress.goal import Goal
from surefoot.regress.interface import FunctionClass, QFunction, Regression, Targets, Transitions
from surefoot.regress.selection import Auto, function_class_named

__all__ = [
    "Auto",
    "FiniteSet",
    "Forest",
    "FunctionClass",
    "Goal",
    "Greedy",
    "Linear",
    "Network",
    "Prototypes",
    "QFunction",
    "Regression",
    "Regressor",
    "Table",
    "Targets",
    "Transitions",
    "fitted_q_evaluation",
    "fitted_q_iteration",
    "function_class_named",
]
