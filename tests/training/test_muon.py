import pytest
import torch

from sidewalkmapper.training.muon import Muon


@pytest.mark.parametrize("shape", [(24, 96), (96, 24), (32, 32)])
def test_our_muon_moves_weights_as_pytorchs_does(shape):
    torch.manual_seed(0)
    start, settings = torch.randn(shape), {"lr": 0.01, "weight_decay": 0.5}
    ours, theirs = start.clone(), start.clone()
    optimisers = (
        Muon([{"params": [ours], **settings}]),
        torch.optim.Muon([theirs], **settings, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(4, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    moved = theirs - start * (1 - 0.01 * 0.5) ** 4
    assert (ours - theirs).norm() < 0.05 * moved.norm()
