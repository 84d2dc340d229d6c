"""The route of a GPU against the CPU's own, which takes one frame at a time."""

import numpy as np
import pytest
import torch
from crowds import RATE, crossing, figure, filmed, keeps_to
from routes import DEVICES, WITHIN_A_ROUTE, assert_agree, counted, distance
from support import STORED, encode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from rstv_lightning import PoseEstimator
from rstv_lightning.io.video import read_frames
from rstv_lightning.motion.crops import Regions

CLIP = STORED / "clip.mp4"
MODELS = ["model", "encoder", "stabilised", "ready", "ready-fast"]


def load(name, device):
    if name.startswith("ready"):
        return PoseEstimator.load(name, device)
    model = PoseEstimator.load(STORED / "model", "cpu")
    if name == "encoder":
        tracker, model = model.tracker, PoseEstimator.load(STORED / "encoder", "cpu")
        model.tracker = tracker
    elif name == "stabilised":
        motion = model.spec.motion.model_copy(update={"name": "flow"})
        weights, model = model.state_dict(), PoseEstimator(model.spec.model_copy(update={"motion": motion}))
        model.load_state_dict(weights)
        assert model.spec.stabilised
    return model.placed(device).eval()


@pytest.fixture(scope="module")
def pictures():
    return [frame.image for frame in read_frames(CLIP)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_the_routes_agree(name, device):
    end = 0.3 if name == "stabilised" else None
    assert_agree(load(name, device).predict(CLIP, end=end), load(name, "cpu").predict(CLIP, end=end))


@pytest.mark.parametrize("device", DEVICES)
def test_a_stream_waits_for_no_batch(model, pictures, box, device):
    taken = []
    frames = (taken.append(picture) or picture for picture in pictures)
    rows = [(len(taken), row.joints) for row in load("model", device).stream(frames, box)]
    assert rows[0][0] == model.spec.window // 2 + 2
    expected = [row.joints for row in model.stream(pictures, box)]
    assert np.linalg.norm(np.array([joints for _, joints in rows]) - expected, axis=-1).mean() < WITHIN_A_ROUTE


class TF32(TorchFunctionMode):
    """Convolutions as recent NVIDIA GPUs do them by default: of values that are rounded to 10 bits."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is torch.conv2d:
            rounded = (((own.view(torch.int32) + 4096) & -8192).view(torch.float32) for own in arguments[:2])
            arguments = *rounded, *arguments[2:]
        return function(*arguments, **options or {})


@pytest.mark.parametrize("name", ["model", "encoder", "ready-fast"])
def test_a_gpus_rounding_stays_within_the_stated_agreement(name):
    model = load(name, "cpu-batched")
    expected = model.predict(CLIP)
    with TF32():
        found = model.predict(CLIP)
    assert distance(found, expected) > 0
    assert_agree(found, expected, WITHIN_A_ROUTE)


@pytest.mark.parametrize("name", ["model", "stabilised"])
def test_chunks_in_one_batch_get_what_each_would_alone(name):
    model = load(name, "cpu")
    predictor = model.predictor()
    placement = torch.tensor([0, 0, 1.6, 1.6])
    chunks = [[Regions(torch.randint(256, (70, 70, 3)).byte(), placement) for _ in range(n)] for n in (27, 26, 28)]
    features = predictor.describe(chunks)
    torch.testing.assert_close(features, [predictor.describe([chunk])[0] for chunk in chunks], atol=1e-3, rtol=1e-3)
    poses = predictor.regress(list(map(list, features)))
    assert list(map(len, poses)) == [2, 1, 3]
    torch.testing.assert_close(poses, [predictor.regress([list(own)])[0] for own in features], atol=0.05, rtol=0)


@pytest.mark.parametrize(("name", "step", "looks"), [("model", "fine", 200), ("ready-fast", "small", 67)])
def test_one_video_is_tracked_in_few_calls(pictures, name, step, looks, tmp_path):
    model = load(name, "cpu-batched")
    run = counted(model)
    assert model.predict(encode(tmp_path / "a.mp4", (pictures + pictures[::-1]) * 2)).tracked.all()
    assert len(run.rows(step)) < looks / 3
    assert looks <= sum(run.rows(step)) < 3 * looks


@pytest.mark.parametrize(("name", "step"), [("model", "describe"), ("ready", "large")])
def test_people_share_a_batch(name, step, tmp_path):
    still = np.zeros(20)
    frames, _ = filmed(figure("red", still - 900, seed=1), figure("green", still + 900, seed=2))
    video = encode(tmp_path / "a.mp4", frames, rate=RATE)
    model = load(name, "cpu-batched")
    model.chunk_size = 4
    run = counted(model)
    model.predict(video)
    alone = run.rows(step)[0]
    run.calls.clear()
    assert len(model.predict_people(video)) == 2
    assert run.rows(step)[0] >= 1.5 * alone


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["model", "ready-fast"])
def test_people_who_cross_are_kept_apart(name, device, tmp_path):
    frames, columns = crossing("red", "green")
    people = load(name, device).predict_people(encode(tmp_path / "a.mp4", frames, rate=RATE))
    assert len(people) == 2
    assert all(any(keeps_to(person, own) for person in people) for own in columns.T)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("detector", ["scan", "people"])
def test_no_planned_box_outlives_a_disappearance(model, pictures, device, detector, tmp_path):
    room = np.tile(pictures[0][:, :40], (1, 8, 1))
    scene = [(p, room) for p in pictures[:25]] + [(room, room)] * 10 + [(room, p) for p in pictures[25:]]
    found = load("model", device).predict(encode(tmp_path / "a.mp4", list(map(np.hstack, scene))), detector=detector)
    across = found.boxes[:, 0] + found.boxes[:, 2] / 2
    assert (across[:25] < 320).all()
    assert not found.tracked[25:35].any()
    assert (across[48:] > 320).all()


class Trace(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = set()
        self.types = set()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        self.operations.add(operation.overloadpacket.__name__)
        self.types |= {own.dtype for own in arguments if isinstance(own, torch.Tensor)}
        return operation(*arguments, **options or {})


@pytest.mark.parametrize("name", ["model", "encoder", "ready"])
def test_a_step_reads_no_value_and_needs_no_float64_which_apple_gpus_lack(name):
    model = load(name, "cpu-batched")
    networks = model.networks_on(model.device)
    trace = Trace()

    def run(step, *inputs):
        networks(step, *inputs)  # which prepares it
        with trace:
            return networks(step, *inputs)

    model.networks_on = lambda device: run
    model.predict(CLIP, end=0.1)
    assert "conv2d" in trace.operations
    assert not trace.operations & {"item", "_local_scalar_dense", "is_nonzero", "nonzero", "index", "masked_select"}
    assert torch.float64 not in trace.types
