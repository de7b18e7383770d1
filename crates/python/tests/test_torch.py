import re

import numpy as np
import pytest
import torch
import tract_random
import tract_random.torch
from conftest import PROJECT
from scipy import stats
from torch import distributions

GENERATOR = torch.Generator().manual_seed(1)
RISING = torch.arange(9.0)
SAMPLERS = {
    "poisson": torch.poisson,
    "bernoulli": torch.bernoulli,
    "dropout": lambda x: torch.nn.functional.dropout(x, 0.3, True),
    "gamma": lambda x: distributions.Gamma(x, x).sample(),
    "binomial": lambda x: distributions.Binomial(10, x).sample(),
    "uniform_": lambda x: torch.empty_like(x).uniform_(2, 3),
    "init.uniform_": lambda x: torch.nn.init.uniform_(torch.empty_like(x), b=5),
    "bernoulli_": lambda x: torch.empty_like(x).bernoulli_(x),
    "random_": lambda x: torch.empty_like(x).random_(2, 9),
    "random_ from 0": lambda x: torch.empty_like(x).random_(3),
    "randint below 0": lambda x: torch.randint(-2, 2, x.shape).float(),
    "the low bits of randint": lambda x: (torch.randint(high=2**31, size=x.shape) % 4).float(),
    "randint_like": lambda x: torch.randint_like(x, 5),
    "exponential_": lambda x: torch.empty_like(x).exponential_(2),
    "geometric_": lambda x: torch.empty_like(x).geometric_(0.3),
    "cauchy_": lambda x: torch.empty_like(x).cauchy_(1, 2),
    "log_normal_": lambda x: torch.empty_like(x).log_normal_(0, 0.5),
    "token": lambda x: tract_random.torch.token(x[:, None] * RISING, 0.7, 6, 0.8, 0.1).float(),
    "token by row": lambda x: tract_random.torch.token(x[:, None] * RISING, x, min_p=x / 9).float(),
    "randn with a generator": lambda x: torch.randn(x.shape, generator=GENERATOR),
    "poisson with a generator": lambda x: torch.poisson(x, GENERATOR),
    "randperm with a generator": lambda x: torch.randperm(len(x), generator=GENERATOR).float(),
}


class Twice(torch.nn.Module):
    def forward(self, x):
        return [torch.stack([sample(x), sample(x)]) for sample in SAMPLERS.values()]


@pytest.mark.parametrize("dynamo", [True, False])
def test_two_calls_export_as_two_draws_of_pytorchs_law(tmp_path, dynamo):
    x, path = torch.full((5000,), 0.4), tmp_path / "m.onnx"
    tract_random.torch.export(Twice().eval(), (x,), path, dynamo=dynamo, input_names=["x"])
    outputs = tract_random.InferenceSession(path).run(None, {"x": x}, seed=1)
    torch.manual_seed(1)
    for name, ours, theirs in zip(SAMPLERS, outputs, Twice()(x), strict=True):
        assert abs(stats.spearmanr(*ours).statistic) < 0.07, name
        for factor, is_alike in ((1, True), (1.5, False)):
            test = stats.ks_2samp(
                np.round(ours[0] * factor, 4), theirs[0].numpy().round(4), method="asymp"
            )
            assert (test.pvalue > 1e-5) == is_alike, name


def test_a_sampler_on_a_view_changes_its_base_or_is_refused(tmp_path):
    class FirstColumn(torch.nn.Module):
        def forward(self, x):
            y = x.clone()
            y[:, 0].uniform_(2, 3)
            return y

    arguments = FirstColumn().eval(), (torch.zeros(4, 2),), tmp_path / "m.onnx"
    with pytest.raises(NotImplementedError, match="view"):
        tract_random.torch.export(*arguments, dynamo=False)
    tract_random.torch.export(*arguments, input_names=["x"])
    (y,) = tract_random.InferenceSession(tmp_path / "m.onnx").run(None, {"x": np.zeros((4, 2))})
    assert (y[:, 0] >= 2).all() and not y[:, 1].any()


def test_the_manuals_way_from_pytorch_to_a_seeded_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/pytorch.md").read_text(), re.S)
    names = {"__name__": "manual"}
    exec("\n".join(blocks), names)
    assert names["report"].ok


class Distinct(torch.nn.Module):
    def forward(self, p):
        return p.multinomial(2)


class OnData(torch.nn.Module):
    def forward(self, x):
        y = x + 1
        y.data.normal_()
        return y


@pytest.mark.parametrize("dynamo", [True, False])
def test_a_multinomial_without_replacement_repeats_no_class(dynamo, tmp_path):
    p = torch.tensor([0.6, 0.3, 0.1, 0]).repeat(4000, 1)
    tract_random.torch.export(
        Distinct().eval(), (p,), tmp_path / "m.onnx", input_names=["p"], dynamo=dynamo
    )
    (pairs,) = tract_random.InferenceSession(tmp_path / "m.onnx").run(
        None, {"p": p.numpy()}, seed=1
    )
    assert (pairs[:, 0] != pairs[:, 1]).all() and pairs.max() == 2
    assert abs((pairs == [0, 1]).all(1).mean() - 0.6 * 0.3 / 0.4) < 0.03


def test_a_draw_that_the_legacy_exporter_would_drop_is_refused(tmp_path):
    with pytest.raises(NotImplementedError, match="on .data"):
        tract_random.torch.export(OnData(), (RISING,), tmp_path / "m.onnx", dynamo=False)
