"""Trains a Born Layer on top of a small neural encoder, on the example tickets."""

import json
from pathlib import Path

import torch

from streamborn import Tokenizer
from streamborn.nn import BornLayer

STATES = 64
torch.manual_seed(0)

lines = Path(__file__).with_name("tickets.jsonl").read_text(encoding="utf-8").splitlines()
tickets = [ticket for ticket in map(json.loads, lines) if "queue" in ticket]
bags = [Tokenizer().transform_one(f"{each['subject']}\n{each['body']}") for each in tickets]
words = {word: j for j, word in enumerate(dict.fromkeys(word for bag in bags for word in bag))}
queues = sorted({ticket["queue"] for ticket in tickets})

X = torch.zeros(len(bags), len(words))
for row, bag in zip(X, bags, strict=True):
    row[[words[word] for word in bag]] = torch.tensor(list(bag.values()))
y = torch.tensor([queues.index(ticket["queue"]) for ticket in tickets])
train, test = torch.randperm(len(y)).tensor_split([len(y) * 4 // 5])


class Encoder(torch.nn.Module):
    """Maps a bag of words to a complex wave function."""

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Dropout(0.7), torch.nn.Linear(len(words), 2 * STATES), torch.nn.Tanh()
        )

    def forward(self, x):
        return torch.complex(*self.layers(x).chunk(2, -1))


model = torch.nn.Sequential(Encoder(), BornLayer(STATES, len(queues)))
optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
for _ in range(100):
    optimiser.zero_grad()
    torch.nn.functional.nll_loss(model(X[train]).log(), y[train]).backward()
    optimiser.step()

guesses = model.eval()(X[test]).argmax(1)
print(f"Hold-out accuracy: {(guesses == y[test]).float().mean():.1%}")
