"""Gradient steps towards what search found."""

import copy
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.learning.network import Network, Perceptron, device, has_bfloat16, torch
from prudent.learning.replay import Samples

RATE, DECAY, WARM_UP = 3e-3, 0.1, 30


class Learner:
    def __init__(self, network: Network, steps: int = 0) -> None:
        self.network = copy.deepcopy(network).to(device()).train().requires_grad_(True)
        self.steps, self._halved = steps, network.halves()
        self.batch = 1024 << min(network.size() // 400_000, 2)
        body = self.network.body
        square: list[Any] = []
        if isinstance(body, Perceptron) and has_bfloat16():  # on which Muon relies
            square = [layer.weight for layer in body.hidden]
        others = [p for p in self.network.parameters() if not any(p is q for q in square)]
        self._optimizers: list[Any] = [
            torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=DECAY, fused=True)
        ]
        if square:
            like_adam: Any = {"adjust_lr_fn": "match_rms_adamw", "momentum": 0.9}
            self._optimizers.append(torch.optim.Muon(square, weight_decay=DECAY, **like_adam))

    def rescale(self, values: Any) -> None:
        """Fit the range of the network's values to that of its targets."""
        self.network.level.copy_(torch.tensor(values.mean(0)))
        self.network.spread.copy_(torch.tensor(values.std(0)))

    def step(self, samples: Samples, share_left: float) -> float:
        """Learn from one batch, the more gently the less time is left. Returns the loss."""
        self.steps += 1
        with torch.autocast(device(), torch.bfloat16, self._halved):
            loss = self._loss(*(torch.from_numpy(part).to(device()) for part in samples))
        if not np.isfinite(found := loss.item()):
            raise ModelError(
                "Training diverged: the loss is not finite. Check that observe gives numbers of "
                "moderate size."
            )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimizer in self._optimizers:
            rate = RATE * min(self.steps / WARM_UP, 1.0, share_left / 0.7 + 0.01)
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        return float(found)

    def _loss(self, inputs: Any, policies: Any, values: Any) -> Any:
        network, functions = self.network, torch.nn.functional
        logits, raw = network(inputs.float())
        legal = logits.masked_fill(policies < 0, -1e9)
        loss = functions.cross_entropy(legal, policies.float().clamp(min=0))
        if network.bound:  # unlike a square, this still pulls on a value that is wrong but sure
            share = (0.5 + 0.5 * values / network.bound).float().clamp(0, 1)
            return loss + 3 * functions.binary_cross_entropy_with_logits(2 * raw, share)
        target = ((values - network.level) / network.spread).nan_to_num(0, 0, 0)
        return loss + 2 * functions.mse_loss(raw, target.float())

    def arrays(self) -> dict[str, Any]:
        """The optimizers' memory."""
        return {
            f"{which}.{number}.{name}": tensor.cpu().numpy()
            for which, optimizer in enumerate(self._optimizers)
            for number, state in optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def restore(self, arrays: dict[str, Any]) -> None:
        """The inverse of `arrays`, unless this machine uses other optimizers."""
        states: dict[int, Any] = {}
        for key, array in arrays.items():
            owner, number, name = key.split(".")
            state = states.setdefault(int(owner), {}).setdefault(int(number), {})
            state[name] = torch.tensor(array)
        if len(states) == len(self._optimizers):
            for which, optimizer in enumerate(self._optimizers):
                optimizer.load_state_dict(optimizer.state_dict() | {"state": states[which]})
