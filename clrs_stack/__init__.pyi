# The public names, in the order of the reference page.
# isort: skip_file
from .stack import Stack as Stack
from .stack import POP as POP
from .stack import NOOP as NOOP
from .stack import PUSH as PUSH
from .traces import Algorithm as Algorithm
from .algorithms import ALGORITHMS as ALGORITHMS
from .networks.calls import Answers as Answers
from .lines.network import StackRNN as StackRNN
from .benchmark import score_clrs as score_clrs
