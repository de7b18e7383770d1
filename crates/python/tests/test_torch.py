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
SAMPLERS = {
    "poisson": torch.poisson,
    "bernoulli": torch.bernoulli,
    "dropout": lambda x: torch.nn.functional.dropout(x, 0.3, True),
    "gamma": lambda x: distributions.Gamma(x, x, validate_args=False).sample(),
    "binomial": lambda x: distributions.Binomial(10, x, validate_args=False).sample(),
    "uniform_": lambda x: torch.empty_like(x).uniform_(2, 3),
    "init.uniform_": lambda x: torch.nn.init.uniform_(torch.empty_like(x), b=5),
    "bernoulli_": lambda x: torch.empty_like(x).bernoulli_(x),
    "random_": lambda x: torch.empty_like(x).random_(2, 9),
    "exponential_": lambda x: torch.empty_like(x).exponential_(2),
    "geometric_": lambda x: torch.empty_like(x).geometric_(0.3),
    "cauchy_": lambda x: torch.empty_like(x).cauchy_(1, 2),
    "log_normal_": lambda x: torch.empty_like(x).log_normal_(0, 0.5),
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


def test_the_manuals_way_from_pytorch_to_a_seeded_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "docs/pytorch.md").read_text(), re.S)
    names = {"__name__": "manual"}
    exec("\n".join(blocks), names)
    assert names["report"].ok
