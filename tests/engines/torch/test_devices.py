"""What differs on a GPU, as far as a machine without one can show it."""

import pytest
import torch

from streamborn import SphereLogisticRegression, save
from streamborn.engines.torch import devices, parameters
from streamborn.plugins import SettingsError, StreambornError
from tests.support import digest, stream, trained

BUILD = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_100"]


@pytest.fixture
def cards(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: BUILD)
    monkeypatch.setattr(torch.cuda, "device_count", (cards := []).__len__)
    monkeypatch.setattr(torch.cuda, "get_device_capability", cards.__getitem__)
    return cards


@pytest.mark.parametrize(
    ("found", "chosen"),
    [([(7, 0)], "cpu"), ([(8, 9)], "cuda"), ([(12, 0)], "cuda"), ([(6, 1), (7, 5)], "cuda:1")],
)
def test_auto_takes_only_a_card_that_the_build_has_code_for(cards, found, chosen, caplog):
    cards += found
    assert str(devices.choose_device("auto")) == chosen
    assert ("sm_70" in caplog.text) == (chosen == "cpu")


def test_naming_such_a_card_is_an_error(cards):
    cards.append((6, 1))
    with pytest.raises(SettingsError, match="no code for cuda:0, an sm_61"):
        devices.choose_device("cuda")


def test_tensors_keep_little_spare_room_off_the_cpu(estimator, monkeypatch):
    monkeypatch.setattr(devices, "choose_device", lambda name: torch.device("meta"))
    own = estimator()._learner.engine._placed()
    for n in range(8, 200):
        own.reserve(20 * n, n)
        own._set_size(20 * n, n)
        assert all(own.tensors[name].numel() <= 1.27 * own[name].numel() for name in own.tensors)


def test_copying_in_blocks_gives_the_same_and_a_lack_of_memory_is_named(
    estimator, monkeypatch, here
):
    def refuse(*arguments):
        raise torch.OutOfMemoryError

    expected = digest(model := trained(estimator(device="cpu"), *stream(64)))
    monkeypatch.setattr(parameters, "_COPIED_AT_ONCE", 50)
    assert digest(model) == expected
    monkeypatch.setattr(torch.Tensor, "copy_", refuse)
    with pytest.raises(StreambornError, match="out of memory"):
        save(model, "model")


def test_further_rounds_of_newtons_method_change_no_bit(monkeypatch):
    expected = digest(trained(SphereLogisticRegression(device="cpu"), *stream(200)))
    monkeypatch.setattr(devices, "rounds_between_waits", lambda device: 8)
    assert digest(trained(SphereLogisticRegression(device="cpu"), *stream(200))) == expected
