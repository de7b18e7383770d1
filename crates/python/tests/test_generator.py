import copy
import inspect
import pickle
import runpy

import dask.array
import numpy as np
import pytest
from conftest import PROJECT
from numpy.testing import assert_array_equal
from scipy import stats
from tract_random import default_rng

ELEMENTWISE = {
    "beta": (2, 0.5),
    "binomial": (30, 0.3),
    "chisquare": (3,),
    "exponential": (4,),
    "gamma": (2.5, 2),
    "geometric": (0.2,),
    "gumbel": (1, 2),
    "integers": (-3, 9),
    "lognormal": (0.5, 0.75),
    "normal": (1, 3),
    "pareto": (3,),
    "poisson": (12,),
    "random": (),
    "standard_cauchy": (),
    "standard_exponential": (),
    "standard_gamma": (0.5,),
    "standard_normal": (),
    "standard_t": (5,),
    "triangular": (-1, 0, 4),
    "uniform": (-2, 6),
    "weibull": (1.5,),
    "f": (4, 9),
    "hypergeometric": (40, 60, 25),
    "laplace": (1, 2),
    "logistic": (1, 2),
    "logseries": (0.8,),
    "negative_binomial": (3.5, 0.3),
    "noncentral_chisquare": (0.5, 3),
    "noncentral_f": (3, 20, 4),
    "power": (4,),
    "rayleigh": (2,),
    "vonmises": (3, 2),
    "wald": (3, 2),
    "zipf": (2.5,),
}
VECTORS = {
    "dirichlet": ([1, 2, 0.5],),
    "multinomial": (20, [0.2, 0.3, 0.1]),
    "multivariate_hypergeometric": ([16, 8, 4], 6),
    "multivariate_normal": ([1, -1], [[2, 0.9], [0.9, 1]]),
}
LAWS = ELEMENTWISE | VECTORS


def both(name, *arguments, **named):
    pair = default_rng(1), np.random.default_rng(2)
    return [getattr(rng, name)(*arguments, **named) for rng in pair]


def alike(a, b):
    columns = zip(*(np.reshape(x, (len(x), -1)).T.astype(float) for x in (a, b)), strict=True)
    return all(stats.ks_2samp(*pair, method="asymp").pvalue > 1e-5 for pair in columns)


@pytest.mark.parametrize("name", LAWS)
def test_a_law_is_numpys(name):
    ours, theirs = both(name, *LAWS[name], size=50_000)
    assert alike(ours, theirs)
    assert not alike(ours * 1.15, theirs)


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("size", [None, (), 0, 3, [2, 0], np.array([2, 3])])
def test_a_result_has_numpys_type_and_shape(name, size):
    ours, theirs = both(name, *LAWS[name], size=size)
    assert type(ours) is type(theirs)
    assert (np.shape(ours), np.asarray(ours).dtype) == (np.shape(theirs), np.asarray(theirs).dtype)


@pytest.mark.parametrize("name", [name for name in ELEMENTWISE if LAWS[name]])
def test_parameters_broadcast_as_numpys(name):
    first, *others = LAWS[name]
    arguments = np.full((2, 1), first), *([other] * 3 for other in others)
    for size in (None, (4, 2, 3)):
        ours, theirs = both(name, *arguments, size=size)
        assert ours.shape == theirs.shape
    with pytest.raises(ValueError):
        getattr(default_rng(1), name)(*arguments, size=5)


@pytest.mark.parametrize(
    "name", [*LAWS, "choice", "permutation", "permuted", "shuffle", "bytes", "spawn"]
)
def test_arguments_have_numpys_names_and_order(name):
    ours, theirs = (
        list(inspect.signature(getattr(rng, name)).parameters)
        for rng in (default_rng(), np.random.default_rng())
    )
    assert ours[: len(theirs)] == theirs


def test_every_method_of_numpys_is_there():
    theirs = {name for name in dir(np.random.default_rng()) if not name.startswith("_")}
    assert theirs - set(dir(default_rng())) == {"bit_generator"}


def test_the_parameters_of_vectors_broadcast_by_row():
    trials, pvals = [[0], [7]], [[1, 0], [0, 1], [1, 0]]
    for size in (None, (4, 2, 3)):
        assert_array_equal(*both("multinomial", trials, pvals, size))
    lazy = default_rng(1).lazy.multivariate_normal([5, 6], np.eye(2) * [[[0]], [[1]]], (9, 2))
    assert lazy.shape == (9, 2, 2) and (lazy[:, 0] == [5, 6]).all() and lazy[:, 1].std(0).all()
    for name, arguments in [
        ("multinomial", (5, [0.7, 0.7, 0])),
        ("multinomial", (5, [])),
        ("multinomial", (-1, [1])),
        ("multivariate_hypergeometric", ([1, 2], 4)),
        ("multivariate_normal", ([0, 0], np.eye(3))),
        ("multivariate_normal", ([0, 0], [1, 1])),
        ("multivariate_normal", ([0, 0], np.ones((2, 3)))),
    ]:
        for rng in default_rng(), default_rng().lazy, np.random.default_rng():
            with pytest.raises(ValueError):
                getattr(rng, name)(*arguments)


def test_a_matrix_that_is_no_covariance_is_treated_as_by_numpy():
    arguments = [0, 0], [[1, 2], [2, 1]], 50_000
    with pytest.warns(RuntimeWarning, match="semidefinite"):
        ours, theirs = both("multivariate_normal", *arguments)
    assert alike(ours.sum(1), theirs.sum(1))
    with pytest.raises(ValueError, match="semidefinite"):
        default_rng().multivariate_normal(*arguments, check_valid="raise")
    default_rng().multivariate_normal([0, 0], [[1, 1.001], [1.001, 1]], None, "raise", 0.1)


def test_the_laws_that_numpy_lacks():
    rng = default_rng(1)
    assert (
        stats.kstest(
            rng.truncated_normal(1, 2, 0, 5, 20_000), stats.truncnorm(-0.5, 2, 1, 2).cdf
        ).pvalue
        > 1e-5
    )
    assert rng.bernoulli([0, 1]).tolist() == [False, True]
    certain = np.where(np.eye(3), 0, -np.inf)
    assert rng.categorical(certain).tolist() == [0, 1, 2]
    assert rng.categorical(certain, (2, 3)).tolist() == [[0, 1, 2]] * 2
    assert rng.categorical(certain[2], 2).tolist() == [2, 2] and rng.categorical(certain[1]) == 1


def test_each_row_of_tokens_has_its_own_settings():
    logits, settings = [[1, 0, 2, 2, -1]] * 3, {"temperature": [0, 1, 9], "top_k": [0, 3, 0]}
    drawn = default_rng(1).token(logits, **settings, size=(500, 3))
    assert [set(column) for column in drawn.T] == [{2}, {0, 2, 3}, {0, 1, 2, 3, 4}]
    assert_array_equal(default_rng(1).lazy.token(logits, **settings, size=(500, 3))[7], drawn[7])
    assert default_rng(1).token(logits[0], top_p=0) in (2, 3)


def test_a_seed_gives_its_released_values():
    rng = default_rng(42)
    got = [
        rng.random(),
        rng.normal(),
        rng.exponential(3),
        int(rng.integers(1000)),
        rng.choice(10**9, 2, False).tolist(),
        rng.choice(9, 2, False).tolist(),
        rng.choice(3, 3, False, [0.5, 0.3, 0.2]).tolist(),
        rng.choice(3, 4, p=[0.5, 0.3, 0.2]).tolist(),
        rng.permutation(4).tolist(),
        rng.bytes(3),
        rng.spawn(1)[0].seed,
        default_rng([1, 2]).seed,
    ]
    assert got == [
        0.6129598801477738,
        -1.7405523924995494,
        1.960404198155648,
        40,
        [156266752, 742130299],
        [1, 8],
        [0, 1, 2],
        [0, 0, 2, 1],
        [1, 3, 2, 0],
        b"I\xa6\xb3",
        16138347438539916964,
        15529898885419721899,
    ]


def test_a_pickle_goes_on_where_the_generator_stood():
    rng = default_rng(7, generator="xoshiro")
    rng.random(3), rng.spawn(1)
    released = (
        b"\x80\x02ctract_random\nGenerator\nq\x00)\x81q\x01}q\x02("
        b"X\x03\x00\x00\x00keyq\x03K\x07X\t\x00\x00\x00generatorq\x04X\x07\x00\x00\x00xos"
        b"hiroq\x05X\x05\x00\x00\x00drawsq\x06K\x01X\x08\x00\x00\x00childrenq\x07K"
        b"\x01ub."
    )
    copies = pickle.loads(released), pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng)
    expected = rng.random(), rng.spawn(1)[0].seed
    assert [(other.random(), other.spawn(1)[0].seed) for other in copies] == [expected] * 3


def test_integers_reach_the_ends_of_their_type():
    rng = default_rng(1)
    for dtype in (np.int8, np.uint8, np.int64, np.uint64):
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        assert rng.integers(low, high, 99, dtype, endpoint=True).max() > high // 2
        ends = np.array([low, high], dtype)
        assert_array_equal(rng.integers(ends[:1], ends[:1], dtype=dtype, endpoint=True), ends[:1])
        assert set(rng.integers([high - 1], ends[1:], 99, dtype, True).tolist()) == {high - 1, high}
        with pytest.raises(ValueError):
            rng.integers(high + 2, dtype=dtype)
    assert [type(rng.integers(2, dtype=kind)) for kind in (int, bool, "u1")] == [
        int,
        bool,
        np.uint8,
    ]
    assert set(rng.integers(2, size=99, dtype=bool).tolist()) == {False, True}
    assert rng.integers([1, 2**63 + 1], [2, 2**63 + 2], dtype="u8").tolist() == [1, 2**63 + 1]


def test_out_is_filled_in_any_layout():
    expected = default_rng(1).standard_normal((2, 3), np.float32)
    for out in (
        np.empty((2, 3), "f4"),
        np.empty((2, 3), "f4", "F"),
        np.empty((2, 6), ">f4")[:, ::2],
    ):
        assert default_rng(1).standard_normal(out=out) is out
        assert_array_equal(out, expected)
    means = np.full(5, 100.0)
    assert_array_equal(default_rng(1).normal(means, out=means), default_rng(1).normal(100, size=5))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda rng: rng.normal(0, -1), ValueError, "scale = -1"),
        (lambda rng: rng.poisson([1, np.nan]), ValueError, r"lam\[1\] = NaN"),
        (lambda rng: rng.exponential([1, -2]), ValueError, "scale = -2"),
        (lambda rng: rng.weibull(-1), ValueError, "a = -1"),
        (lambda rng: rng.normal("1"), TypeError, "loc"),
        (lambda rng: rng.random(-1), ValueError, "size"),
        (lambda rng: rng.random(2.5), TypeError, "integer"),
        (lambda rng: rng.random(dtype=int), ValueError, "cannot give"),
        (lambda rng: rng.random(dtype=complex), TypeError, "cannot give"),
        (lambda rng: rng.random(2, out=np.empty(3)), ValueError, "shape"),
        (lambda rng: rng.random(dtype="f4", out=np.empty(3)), TypeError, "float64"),
        (lambda rng: rng.integers(3, dtype=bool), ValueError, "bool"),
        (lambda rng: rng.choice(3, 4, False), ValueError, "4 of 3"),
        (lambda rng: rng.choice(2, p=[0.5, 0.6]), ValueError, "sum to 1"),
        (lambda rng: rng.choice([]), ValueError, "empty"),
        (lambda rng: rng.shuffle((1, 2)), TypeError, "tuple"),
        (lambda rng: rng.lazy.gamma(-1, size=9), ValueError, "shape = -1"),
        (lambda rng: rng.lazy.normal(0, [1, -1], (9, 2)), ValueError, r"scale\[1\] = -1"),
        (lambda rng: rng.normal([1, 2], size=(2, 1)), ValueError, "loc has the shape"),
    ],
)
def test_a_bad_call_raises_and_does_not_count(call, error, words):
    rng = default_rng(1)
    with pytest.raises(error, match=words):
        call(rng)
    assert rng.random() == default_rng(1).random()


@pytest.mark.parametrize(
    "arguments",
    [
        (5, 3),
        (5, 3, False),
        (500, 3, False),
        (4, 3, True, [0.1, 0, 0.6, 0.3]),
        (4, 2, False, [0.1, 0, 0.6, 0.3]),
    ],
)
def test_choice_follows_numpys_law(arguments):
    ours, theirs = (
        np.array([rng.choice(*arguments) for _ in range(3000)])
        for rng in (default_rng(1), np.random.default_rng(2))
    )
    assert alike(ours, theirs) and not alike(ours // 2, theirs)
    assert all(len(set(row)) == len(row) for row in ours) == (arguments[2:3] == (False,))


@pytest.mark.parametrize("a", [5, [1.5, 2], ["a", "bc"], np.arange(12).reshape(3, 4), [None, {}]])
@pytest.mark.parametrize("size", [None, (), 0, (2, 1)])
@pytest.mark.parametrize("replace", [True, False])
def test_choice_has_numpys_shape(a, size, replace):
    ours, theirs = both("choice", a, size, replace, axis=-1)
    assert np.shape(ours) == np.shape(theirs)
    assert isinstance(ours, np.ndarray) == isinstance(theirs, np.ndarray)


def test_shuffles_move_what_numpys_move():
    rng, x = default_rng(1), np.arange(60).reshape(6, 10)
    for axis in (0, 1, -1):
        whole, each = rng.permutation(x, axis), rng.permuted(x, axis=axis)
        rng.shuffle(in_place := x.copy(), axis)
        for shuffled, moves_slices in ((whole, True), (in_place, True), (each, False)):
            assert_array_equal(np.sort(shuffled, axis), x)
            orders = np.moveaxis(np.argsort(shuffled, axis), axis, -1)
            assert (orders == orders[0]).all() == moves_slices and not np.array_equal(shuffled, x)
    rng.shuffle(items := list("abcdefgh"))
    assert sorted(items) == list("abcdefgh") != items
    assert sorted(rng.permuted(x).flat) == list(range(60))


@pytest.mark.parametrize("name", LAWS)
def test_any_part_of_a_lazy_array_is_that_of_the_whole(name):
    eager, rng = default_rng(3), default_rng(3)
    whole = getattr(eager, name)(*LAWS[name], size=(4, 5, 6))
    lazy = pickle.loads(pickle.dumps(getattr(rng.lazy, name)(*LAWS[name], size=(4, 5, 6))))
    for index in (
        ...,
        2,
        (-1, 3, 1),
        np.s_[1:3],
        np.s_[1:3, :, 2:5],
        np.s_[..., ::-2],
        np.s_[::2, 1],
        np.s_[:0],
        np.s_[:, 1:4],
    ):
        assert_array_equal(lazy[index], whole[index], strict=True)
    assert rng.random() == eager.random()


def test_a_shard_of_a_huge_array_is_made_alone():
    rates = np.array([[1.0], [1000.0]])
    lazy = default_rng(1).lazy.poisson(rates, (2, 10**13))
    rates[:] = 0
    assert lazy[0, -1000:].max() < 20 < 800 < lazy[1, -1000:].min()


def test_dask_workers_make_their_shards():
    lazy = default_rng(5).lazy.gamma([1, 2, 3] * 10, size=(40, 30))
    shards = dask.array.from_array(lazy, chunks=(16, 7))
    assert_array_equal(
        shards.compute(scheduler="processes", num_workers=2),
        default_rng(5).gamma([1, 2, 3] * 10, size=(40, 30)),
    )


def test_the_dask_example(capsys):
    runpy.run_path(str(PROJECT / "crates/python/examples/dask_shards.py"))["main"](rows=64)
    assert "the same" in capsys.readouterr().out
