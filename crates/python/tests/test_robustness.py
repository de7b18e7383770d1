"""Sessions under signals, forks and a lack of memory. Each case runs in a process of its own."""

import contextlib
import multiprocessing
import os
import resource
import signal
import threading
import time

import numpy as np
import pytest
import tract_random
from conftest import NOISY, WALK, model
from tract_random import InferenceSession

ENDLESS = {"steps": 2**62, "x": np.zeros(2, "f4")}
ONE_STEP = {**ENDLESS, "steps": 1}
X = {"x": np.zeros((1, 3), "f4")}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def in_a_child(work):
    """Fails unless `work` returns in a forked process. The time only tells a hang from an end."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def after(seconds, handler):
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)


@contextlib.contextmanager
def busy(session):
    """Keeps a request going on another thread."""
    options = tract_random.RunOptions()

    def work():
        with pytest.raises(RuntimeError, match="stopped"):
            session.run(None, ENDLESS, options)

    (thread := threading.Thread(target=work)).start()
    time.sleep(0.3)
    yield
    options.terminate = True
    thread.join()


def test_a_signal_handler_may_use_the_session():
    def work():
        session, seen = InferenceSession(model(WALK), seed=1), []

        def handler(*_):
            seen.append(session.save_state())
            with pytest.raises(ValueError, match="in the middle of a request"):
                session.run(None, ONE_STEP)
            session.run(None, ONE_STEP, seed=2)
            raise KeyboardInterrupt

        before = session.save_state()
        after(0.2, handler)
        with pytest.raises(KeyboardInterrupt):
            session.run(None, ENDLESS)
        assert seen == [before] == [session.save_state()]

    in_a_child(work)


def test_a_child_that_is_forked_during_a_request_goes_on_from_before_it():
    session = InferenceSession(model(WALK), seed=1)
    (first,) = session.run(None, ONE_STEP, seed=1)
    with busy(session):
        for _ in range(10):
            in_a_child(lambda: np.testing.assert_array_equal(session.run(None, ONE_STEP)[0], first))


def test_a_fork_renews_entropy_and_leaves_own_seeds_alone():
    text = """g () => (float[4] a, float[4] b) {
        a = RandomNormal<seed=3.0, shape=[4]>() b = RandomNormal<shape=[4]>() }"""
    session, answers = InferenceSession(model(text)), multiprocessing.SimpleQueue()
    session.run(None, {})
    in_a_child(lambda: answers.put(session.run(None, {})))
    (own, free), (childs_own, childs_free) = session.run(None, {}), answers.get()
    assert (own == childs_own).all() and (free != childs_free).all()


def test_a_request_that_waits_for_its_turn_can_be_ended():
    def work():
        session, options = InferenceSession(model(WALK), seed=1), tract_random.RunOptions()
        with busy(session):
            session.save_state()
            after(0.2, signal.default_int_handler)
            with pytest.raises(KeyboardInterrupt):
                session.run(None, ONE_STEP)
            after(0.2, lambda *_: setattr(options, "terminate", True))
            with pytest.raises(RuntimeError, match="stopped"):
                session.run(None, ONE_STEP, options)

    in_a_child(work)


def test_seeding_overrides_a_request_that_is_running():
    session = InferenceSession(model(WALK), seed=1)
    with busy(session):
        session.reseed(2)
        assert (session.run(None, ONE_STEP)[0] == session.run(None, ONE_STEP, seed=2)[0]).all()


def test_ctrl_c_during_the_last_node_leaves_the_session_as_it_was():
    def work():
        session, feed = InferenceSession(model(NOISY), seed=1), {"x": np.zeros((10**7, 3), "f4")}
        before = session.save_state()
        after(0.01, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            session.run(None, feed)
        assert session.save_state() == before

    in_a_child(work)


GROWING = {
    "broadcast": "t = Transpose<perm=[0,2,1]>(x) y = Add(x, t)",
    "comparison": "t = Transpose<perm=[0,2,1]>(x) l = Less(x, t) y = Cast<to=1>(l)",
    "product": "t = Transpose<perm=[0,2,1]>(x) y = MatMul(t, x)",
    "integers": "i = Cast<to=7>(x) t = Transpose<perm=[0,2,1]>(i) m = Mul(i, t) y = Cast<to=1>(m)",
    "gather": "i = Cast<to=7>(x) g = Gather(x, i) y = Squeeze(g, two)",
    "resize": 'y = Resize<mode="linear">(x, , far)',
    "convolution": "y = Conv<pads=[0, 16000000]>(x, w)",
    "pool": "y = LpPool<kernel_shape=[16000000], pads=[15999999, 15999999]>(x)",
}


def growing(name, **options):
    constants = "float[3] far = {1, 1, 100000}, int64[2] two = {0, 1}, float[64,1,1] w = {ONES}"
    constants = constants.replace("ONES", ", ".join("1" * 64))
    return InferenceSession(
        model(f"g (float[1,1,N] x) => (float[?,?,?] y) <{constants}> {{ {GROWING[name]} }}"),
        **options,
    )


@pytest.mark.parametrize("name", GROWING)
def test_a_result_that_outgrows_its_inputs_obeys_the_limit(name):
    with pytest.raises(RuntimeError, match="the node .* above the limit of 1000000 bytes"):
        growing(name, max_tensor_bytes=10**6).run(None, {"x": np.zeros((1, 1, 2000), "f4")})


@pytest.mark.parametrize("name", sorted(GROWING.keys() - {"pool"}))
def test_a_lack_of_memory_is_an_error(name):
    def work():
        session = growing(name, max_tensor_bytes=2**50)
        with open("/proc/self/statm") as sizes:
            room = int(sizes.read().split()[0]) * os.sysconf("SC_PAGE_SIZE") + 2**30
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        with pytest.raises(RuntimeError, match="the node .* out of memory"):
            session.run(None, {"x": np.zeros((1, 1, 100_000), "f4")})

    in_a_child(work)
