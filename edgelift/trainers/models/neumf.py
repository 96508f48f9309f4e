"""NeuMF (He et al., 2017), trained on every relation as López et al. do."""

from torch import Tensor, nn

from edgelift.trainers.model import Amount, Count, Rate
from edgelift.trainers.models.triples import TripleModel, TripleSettings
from edgelift.trainers.neural.batches import Encoded
from edgelift.trainers.neural.layers import dot


class NeuMfHead(nn.Module):
    """w · [u₁ ∘ v₁; MLP([u₂; v₂])] + b, for vectors of length 2d whose halves serve the two branches.

    The MLP is 2d → d → d/2 with ReLU. Its first layer is applied to each side before they are broadcast.
    """

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.left, self.right = nn.Linear(dimension, dimension), nn.Linear(dimension, dimension, bias=False)
        self.hidden, self.output = nn.Linear(dimension, dimension // 2), nn.Linear(dimension // 2, 1)
        self.product_weights = nn.Parameter(self.left.weight.new_ones(dimension))

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        (user_factors, user_inputs), (item_factors, item_inputs) = users.chunk(2, -1), items.chunk(2, -1)
        hidden = self.hidden((self.left(user_inputs) + self.right(item_inputs)).relu_()).relu_()
        return dot(user_factors * self.product_weights, item_factors) + self.output(hidden)[..., 0]


class NeuMf(TripleModel):
    """`NeuMfHead`(h, t) + biases, whatever the relation. The branches are not pretrained."""

    class Settings(TripleSettings, frozen=True):
        negatives: Count = 4
        shared_by: Count = 4
        rate: Rate = 0.003
        l2: Amount = 0.1

    floats_per_pair, vectors_per_node = 128, 16
    validation_users = 1000

    def width(self) -> int:
        return 2 * self.settings.dimension

    def define(self) -> None:
        self.layers = NeuMfHead(self.settings.dimension)

    def compare(self, query: Encoded, target: Encoded) -> Tensor:
        return self.layers(query[0], target[0]) + query[1] + target[1]
