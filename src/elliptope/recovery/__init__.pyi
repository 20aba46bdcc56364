from .estimates import InferredGraph as InferredGraph
from .inference import infer_graph as infer_graph
from .method import Method as Method
from .scoring import Score as Score
from .scoring import score as score
from .study import benchmark as benchmark
from .table import summarise as summarise
