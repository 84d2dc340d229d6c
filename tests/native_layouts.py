"""Small generated copies of the published datasets, in their own layouts and file formats."""

import h5py
import numpy as np
import torch
from cdflib.cdfwrite import CDF
from PIL import Image
from scipy.io import savemat
from scipy.spatial.transform import Rotation
from support import encode, write_c3d

from rstv_lightning.datasets.published.common import HUMAN
from rstv_lightning.datasets.synthetic.animation import animate, random_body

# The first camera's fx, fy, cx, cy, k1, k2, k3, p1 and p2.
H36M_LENS = [1145.049, 1143.781, 512.541, 515.451, -0.207099, 0.247775, -0.003075, -0.000976, -0.001424]
H36M_CAMERAS = ("54138969", "55011271", "58860488", "60457274")
LOOKING_ALONG_Y = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


def walk(frames, seed):
    """World mm, z up, by joint name."""
    rng = np.random.default_rng(seed)
    points = {
        name: x.numpy()
        for name, x in animate("walk", random_body(rng), torch.arange(frames).double() / 50, rng).items()
    }
    return points | {"spine": (points["pelvis"] + points["neck"]) / 2, "head_top": points["head"] + [0, 0, 100]}


def ordered(points, names):
    """The joints in a dataset's own order. A name that is not ours is some other point of theirs."""
    return np.stack([points.get(name, points["face"]) for name in names.split()], axis=1)


def ours(points):
    return np.stack([points[name] for name in HUMAN.names], axis=1)


def dots(pixels, size):
    pictures = np.full((len(pixels), size[1], size[0], 3), 90, np.uint8)
    for picture, points in zip(pictures, pixels.round().astype(int), strict=True):
        for u, v in points:
            picture[max(v - 5, 0) : v + 5, max(u - 5, 0) : u + 5] = 250
    return list(pictures)


def save_pictures(folder, pictures, pattern):
    folder.mkdir(parents=True)
    for number, picture in enumerate(pictures, 1):
        Image.fromarray(picture).save(folder / pattern.format(number), compress_level=1)


def h36m_pixels(seen):
    fx, fy, cx, cy, k1, k2, k3, p1, p2 = H36M_LENS
    x = seen[..., 0] / seen[..., 2]
    y = seen[..., 1] / seen[..., 2]
    r = x * x + y * y
    g = 1 + k1 * r + k2 * r**2 + k3 * r**3 + p1 * y + p2 * x
    return np.stack([fx * (g * x + p2 * r) + cx, fy * (g * y + p1 * r) + cy], axis=-1)


def write_cdf(path, poses):
    path.parent.mkdir(parents=True, exist_ok=True)
    poses = poses.reshape(1, len(poses), -1)
    file = CDF(path, cdf_spec={"Majority": "row_major"})
    spec = {"Variable": "Pose", "Data_Type": CDF.CDF_DOUBLE, "Num_Elements": 1, "Rec_Vary": True}
    file.write_var(spec | {"Dim_Sizes": list(poses.shape[1:])}, var_data=poses)
    file.close()


def write_h36m(root):
    """Returns each video's true joints in the camera's frame."""
    order = (
        "pelvis right_hip right_knee right_ankle - - left_hip left_knee left_ankle - - - spine neck head head_top - "
        "left_shoulder left_elbow left_wrist - - - - - right_shoulder right_elbow right_wrist - - - -"
    )
    places = np.zeros((4, 11, 6))
    places[:] = [1.6, 0.02, 0.05, 100, -5000, 1000]
    places[..., 3] += 20 * np.arange(11)
    root.mkdir()
    numbers = " ".join(map(str, [*places.ravel(), *H36M_LENS * 4]))
    (root / "metadata.xml").write_text(f"<metadata><w0>[{numbers}]</w0></metadata>")
    truth = {}
    for subject, stem, camera in [
        (1, "Walking 1", 0),
        (1, "WalkingDog", 0),
        (9, "Walking", 0),
        (9, "Greeting", 0),
        (11, "Directions", 0),
    ]:
        folder = root / f"S{subject}"
        name = H36M_CAMERAS[camera]
        points = walk(14, subject + len(stem))
        a, b, c = places[camera, subject - 1, :3]
        rotation = (
            Rotation.from_rotvec([a, 0, 0]) * Rotation.from_rotvec([0, b, 0]) * Rotation.from_rotvec([0, 0, c])
        ).as_matrix()
        world = ordered(points, order)
        centre = places[camera, subject - 1, 3:]
        stored = world + ([200, 0, 0] if stem == "Greeting" else 0)
        write_cdf(folder / f"MyPoseFeatures/D3_Positions/{stem}.cdf", stored)
        write_cdf(
            folder / f"MyPoseFeatures/D2_Positions/{stem}.{name}.cdf", h36m_pixels((stored - centre) @ rotation.T)
        )
        (folder / "Videos").mkdir(exist_ok=True)
        video = folder / f"Videos/{stem}.{name}.mp4"
        pictures = dots(h36m_pixels((world - centre) @ rotation.T), (1000, 1002))
        if subject == 11:
            video.write_text("corrupt, as it is in the download")
        else:
            truth[encode(video, pictures + pictures[-3:])] = (ours(points) - centre) @ rotation.T
    (root / "S1/Videos/_ALL 1.54138969.mp4").write_text("not an action")
    return truth


def humaneva_markers():
    """A figure that stands upright and faces along x, whose joints can be worked out by hand."""
    origins = {"PEL": (0, 0, 1000), "TRX": (0, 0, 1500), "HED": (0, 0, 1700)}
    for side, y in (("L", 1), ("R", -1)):
        origins |= {side + "FE": (0, 100 * y, 550), side + "TI": (0, 100 * y, 100), side + "CL": (0, 200 * y, 1450)}
        origins |= {side + "HU": (0, 200 * y, 1150), side + "RA": (0, 200 * y, 900)}
    markers = {"C7": (-50, 0, 1520), "LSHO": (0, 214, 1480), "RSHO": (0, -214, 1480)}
    for name, origin in origins.items():
        markers |= {
            name + end: np.add(origin, step)
            for end, step in zip("OPAL", [[0, 0, 0], [0, 0, 450], [90, 0, 0], [0, 90, 0]], strict=True)
        }
    return markers


def write_humaneva_cameras(folder, trial, offsets):
    for kind in ("Sync_Data", "Calibration_Data"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for name, numbers in offsets.items():
        (folder / f"Sync_Data/{trial}_({name}).ofs").write_text("\n".join(map(str, numbers)))
        calibration = [100, 100, 39.5, 31.5, 0, -0.1, 0, 0, 0, 0, *LOOKING_ALONG_Y.ravel(), -400, 900, 4000]
        (folder / f"Calibration_Data/{name}.cal").write_text("\n".join(map(str, calibration)))


def write_humaneva1(root):
    """S1 Box. The figure moves half a millimetre along x in each mocap row, and one marker drops out in row 101."""
    folder = root / "S1"
    # BW2 starts last, 56 frames after C1, so synchronised frame 1 is C1's frame 57 and mocap row 41.
    offsets = dict.fromkeys(["C1", "C2", "C3", "BW1", "BW3", "BW4"], (87, 101, 2)) | {"BW2": (41, 121, 2)}
    write_humaneva_cameras(folder, "Box_1", offsets)
    markers = humaneva_markers()
    points = np.array(list(markers.values()), float) + np.arange(900)[:, None, None] * [0.5, 0, 0]
    points[100, 0] = 0
    for kind in ("Mocap_Data", "Image_Data"):
        (folder / kind).mkdir()
    for name, rows in (("Box_1", points), ("Static", points[:5])):
        write_c3d(folder / f"Mocap_Data/{name}.c3d", [f"Ana:{name}" for name in markers], rows, 120)
    (folder / "Mocap_Data/S1.mp").write_text("$Bodymass = 60\n$LShoulderOffset = 60\n$RShoulderOffset = 0\n")
    encode(
        folder / "Image_Data/Box_1_(C1).avi", dots(np.linspace([[20, 30]], [[60, 30]], 480), (80, 64)), "mpeg4", rate=60
    )


def write_humaneva2(root):
    write_humaneva_cameras(root / "S2", "Combo_1", {"C1": (3, 1, 2)} | dict.fromkeys(["C2", "C3", "C4"], (1, 1, 2)))
    save_pictures(
        root / "S2/Image_Data/Combo_1_(C1)",
        dots(np.linspace([[20, 30]], [[60, 30]], 12), (80, 64)),
        "Combo_1_(C1)_{}.png",
    )


def write_kth(root):
    """Returns the true 2D joints of camera 1, from 0, and the poses in its axes, by name."""
    order = "right_ankle right_knee right_hip left_hip left_knee left_ankle right_wrist right_elbow right_shoulder"
    order += " left_shoulder left_elbow left_wrist neck head_top"
    folder = root / "player2sequence1/Sequence 1"
    points = walk(40, 0)
    poses = ordered(points, order) / 1700
    poses -= poses.mean(1, keepdims=True)
    axes = LOOKING_ALONG_Y @ Rotation.from_rotvec(np.linspace(0, 0.5, 40)[:, None] * [0, 0, 1]).as_matrix()
    shifts = np.linspace([55, 80], [65, 85], 40)[..., None]
    cameras = np.concatenate([np.linspace(90, 110, 40)[:, None, None] * axes[:, :2], shifts], axis=2)
    pixels = np.concatenate([poses, np.ones((40, 14, 1))], axis=2) @ cameras.mT
    save_pictures(folder / "Camera 1", dots(pixels - 1, (120, 160)), "{:05d}.png")
    for name, values in (
        ("positions3d", poses),
        ("positions2d", np.stack([pixels] * 3, 1)),
        ("cameras", np.stack([cameras.mT] * 3, 1)),
    ):
        np.savetxt(folder / f"{name}.txt", values.ravel())
    return (dict(zip(order.split(), rows.swapaxes(0, 1), strict=True)) for rows in (pixels - 1, poses @ axes.mT))


def write_3dhp(root):
    """Returns the true joints in the camera's frame, for the training and the test clip."""
    train = "- - - spine pelvis neck head head_top - left_shoulder left_elbow left_wrist - - right_shoulder right_elbow"
    train += " right_wrist - left_hip left_knee left_ankle - - right_hip right_knee right_ankle - -"
    test = "head_top neck right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist right_hip"
    test += " right_knee right_ankle left_hip left_knee left_ankle pelvis spine head"
    place = np.array([0, 900, 3500])
    truth = []

    def filmed(points, order, distortion=0.0):
        truth.append(ours(points) @ LOOKING_ALONG_Y.T + place)
        seen = ordered(points, order) @ LOOKING_ALONG_Y.T + place
        plane = seen[..., :2] / seen[..., 2:]
        return seen, 187 * plane * (1 + distortion * (plane**2).sum(-1, keepdims=True)) + [128, 131]

    folder = root / "S1/Seq1"
    seen, pixels = filmed(walk(24, 1), train)
    (folder / "imageSequence").mkdir(parents=True)
    encode(folder / "imageSequence/video_2.avi", dots(pixels[:20], (256, 256)), "mpeg4", rate=25)  # it ends early
    cells = {name: np.empty((14, 1), object) for name in ("annot2", "annot3", "univ_annot3")}
    for view in range(14):
        for name, values in (("annot2", pixels), ("annot3", seen), ("univ_annot3", 1.1 * seen)):
            cells[name][view, 0] = values.reshape(24, -1) * (view == 2)
    savemat(folder / "annot.mat", cells)
    extrinsic = " ".join(
        map(str, np.r_[np.c_[LOOKING_ALONG_Y @ [[1, 0, 0], [0, 0, -1], [0, 1, 0]], place].ravel(), 0, 0, 0, 1])
    )
    lines = ["Skeletool Camera Calibration File V1.0"]
    for view in range(14):
        lines += [f"name          {view}", "  sensor      10 10", "  size        256 256", "  animated    0"]
        lines += [
            f"  intrinsic   {185 + view} 0 128 0 0 187 131 0 0 0 1 0 0 0 0 1",
            f"  extrinsic   {extrinsic}",
            "  radial      0",
        ]
    (folder / "camera.calibration").write_text("\n".join(lines))

    folder = root / "mpi_inf_3dhp_test_set/mpi_inf_3dhp_test_set/TS5"
    seen, pixels = filmed(walk(12, 2), test, -0.28)
    save_pictures(folder / "imageSequence", dots(pixels, (256, 256)), "img_{:06d}.jpg")
    with h5py.File(folder / "annot_data.mat", "w", userblock_size=512) as file:
        file.update(annot2=pixels[:, None], annot3=seen[:, None], valid_frame=(np.arange(12) % 2)[:, None])
    return truth
