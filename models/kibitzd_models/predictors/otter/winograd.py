"""3x3 convolutions over a chessboard with a quarter of the multiplications (Lavin and Gray, 2015).

The board is four tiles of 4x4. Tiling, zero padding and the transforms are all linear, so each
way folds into a single matrix.
"""

import torch
from torch import Tensor, nn

# F(4, 3), from interpolation at 0, 1, -1, 2, -1/2 and infinity, which keeps rounding errors low.
_POINTS = (0, 1, -1, 2, -0.5)


def _vandermonde(columns: int) -> Tensor:
    finite = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(columns)
    return torch.cat([finite, torch.eye(columns, dtype=torch.float64)[-1:]])


def _board_transforms() -> tuple[Tensor, Tensor]:
    padded = nn.functional.pad(torch.eye(8, dtype=torch.float64), (0, 0, 1, 1))
    into = torch.linalg.inv(_vandermonde(6)).T @ torch.stack([padded[:6], padded[4:]])
    places = torch.eye(8, dtype=torch.float64).view(8, 2, 4)
    back = places @ _vandermonde(4).T
    return (
        torch.einsum("tar,ubf->abturf", into, into).reshape(144, 64).float(),
        torch.einsum("rta,fub->rfabtu", back, back).reshape(64, 144).float(),
    )


class BoardConvolution(nn.Module):
    """A convolution and its batch normalisation, frozen.

    It is fastest on boards laid out as (rank, file, batch, channel), which is what it returns.
    """

    def __init__(self, convolution: nn.Conv2d, normalisation: nn.BatchNorm2d) -> None:
        super().__init__()
        fused = nn.utils.fuse_conv_bn_eval(convolution.eval(), normalisation.eval())
        spread = _vandermonde(3)
        kernels = torch.einsum("ar,oirf,bf->abio", spread, fused.weight.detach().double(), spread)
        self._kernels = kernels.flatten(0, 1).float().contiguous()
        self._bias = fused.bias
        self._into, self._back = _board_transforms()

    def forward(self, boards: Tensor) -> Tensor:
        batch, channels = boards.shape[:2]
        tiles = self._into @ boards.permute(2, 3, 0, 1).reshape(64, -1)
        products = torch.bmm(tiles.view(36, -1, channels), self._kernels)
        squares = (self._back @ products.view(144, -1)).view(8, 8, batch, -1)
        return squares.add_(self._bias).permute(2, 3, 0, 1)  # type: ignore[arg-type]


def speed_up_convolutions(network: nn.Module) -> None:
    """Replaces each convolution that a batch normalisation follows. For inference on a CPU."""
    for layers in list(network.modules()):
        match list(layers.children()):
            case [nn.Conv2d() as convolution, nn.BatchNorm2d() as normalisation, *_]:
                layers.add_module("0", BoardConvolution(convolution, normalisation))
                layers.add_module("1", nn.Identity())
