from .models import MODELS as MODELS
from .models import barabasi_albert as barabasi_albert
from .models import chordal as chordal
from .models import erdos_renyi as erdos_renyi
from .models import stochastic_block as stochastic_block
from .models import watts_strogatz as watts_strogatz
