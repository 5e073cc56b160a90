"""A Born Layer on data that is not text: complex radio signals, generated here.

Each class is a chirp that arrives with an unknown phase, under noise. That phase leaves no linear
rule to find, since every class averages to zero. Born's rule is blind to it.
"""

import torch

from streamborn.nn import BornLayer

SAMPLES, CLASSES = 64, 6
torch.manual_seed(0)


def signals(count):
    time, y = torch.linspace(0, 1, SAMPLES), torch.randint(CLASSES, (count,))
    turns = 4 * (y[:, None] + 1) * time**2 + torch.rand(count, 1)
    noise = 2 * torch.randn(count, SAMPLES, dtype=torch.cfloat)
    return torch.exp(2j * torch.pi * turns) + noise, y


layer = BornLayer(SAMPLES, CLASSES, dtype=torch.cfloat)
optimiser = torch.optim.Adam(layer.parameters(), lr=0.01)
for _ in range(300):
    x, y = signals(128)
    optimiser.zero_grad()
    torch.nn.functional.l1_loss(layer(x), torch.eye(CLASSES)[y]).backward()
    optimiser.step()

x, y = signals(2000)
print(f"Hold-out accuracy: {(layer(x).argmax(1) == y).float().mean():.1%}")
