"""Pretraining's assets in small: a body of one tube for each bone, and drawings of dots in place of photographs."""

from io import BytesIO

import torch
from PIL import Image, ImageDraw

from rstv_lightning.training.pretraining.assets.people_file import Body, Garment, Mesh, People, Recordings, write_people
from rstv_lightning.training.pretraining.assets.photo_files import Person, Photo, write_photos

RADIUS = 0.04  # m
AROUND = 8
# Each bone's parent, head and tail, in a T-pose that faces -y. The right side is the mirror image of the left.
_MIDDLE = {
    "Hips": (None, (0, 0, 0.1), (0, 0, 0.2)),
    "LowerBack": ("Hips", (0, 0, 0.2), (0, 0, 0.35)),
    "Spine": ("LowerBack", (0, 0, 0.35), (0, 0, 0.5)),
    "Spine1": ("Spine", (0, 0, 0.5), (0, 0, 0.65)),
    "Neck": ("Spine1", (0, 0, 0.65), (0, 0, 0.7)),
    "Neck1": ("Neck", (0, 0, 0.7), (0, 0, 0.75)),
    "Head": ("Neck1", (0, 0, 0.75), (0, 0, 0.92)),
}
_LEFT = {
    "LHipJoint": ("Hips", (0, 0, 0.1), (0.1, 0, 0.1)),
    "LeftUpLeg": ("LHipJoint", (0.1, 0, 0.1), (0.1, 0, -0.3)),
    "LeftLeg": ("LeftUpLeg", (0.1, 0, -0.3), (0.1, 0, -0.75)),
    "LeftFoot": ("LeftLeg", (0.1, 0, -0.75), (0.1, -0.13, -0.78)),
    "LeftToeBase": ("LeftFoot", (0.1, -0.13, -0.78), (0.1, -0.2, -0.78)),
    "LeftShoulder": ("Spine1", (0, 0, 0.57), (0.18, 0, 0.57)),
    "LeftArm": ("LeftShoulder", (0.18, 0, 0.57), (0.45, 0, 0.57)),
    "LeftForeArm": ("LeftArm", (0.45, 0, 0.57), (0.7, 0, 0.57)),
    "LeftHand": ("LeftForeArm", (0.7, 0, 0.57), (0.74, 0, 0.57)),
    "LThumb": ("LeftHand", (0.72, 0, 0.57), (0.72, -0.05, 0.57)),
    "LeftFingerBase": ("LeftHand", (0.74, 0, 0.57), (0.8, 0, 0.57)),
    "LeftHandFinger1": ("LeftFingerBase", (0.8, 0, 0.57), (0.86, 0, 0.57)),
}


def _right(name):
    return name.replace("Left", "Right").replace("LHip", "RHip").replace("LThumb", "RThumb")


BONES = _MIDDLE | _LEFT
BONES |= {_right(name): (_right(up), *((-x, y, z) for x, y, z in ends)) for name, (up, *ends) in _LEFT.items()}
# Landmarks are the middle of a bone's first or last ring of vertices.
_RINGS = {"hip": ("LeftUpLeg", 0), "heel": ("LeftFoot", 0), "big_toe": ("LeftToeBase", 1)}
_RINGS |= {"eye": ("Head", 1), "ear": ("Head", 0)}
LANDMARKS = {"nose": ("Head", 0)} | {f"left_{name}": own for name, own in _RINGS.items()}
LANDMARKS |= {f"right_{name}": (_right(bone), end) for name, (bone, end) in _RINGS.items()}

_SPINE = ["root", "lowerback", "upperback", "thorax", "lowerneck", "upperneck", "head"]
SEGMENTS = {name: (parent, (0, 0, 1)) for parent, name in zip(["", *_SPINE], _SPINE, strict=False)}
for side, sign in (("l", 1), ("r", -1)):  # as CMU's rest: legs 20 degrees apart from the vertical, and arms level
    for root, limb, way in (
        ("root", ["femur", "tibia", "foot"], (sign * 0.342, 0, -0.94)),
        ("thorax", ["clavicle", "humerus", "radius", "wrist"], (sign, 0, 0)),
    ):
        names = [side + name for name in limb]
        SEGMENTS |= {name: (parent, way) for parent, name in zip([root, *names], names, strict=False)}


def _tube(head, tail):
    """Two rings of vertices."""
    along = torch.nn.functional.normalize(tail - head, dim=0)
    first = torch.nn.functional.normalize(torch.linalg.cross(along, torch.tensor([0.3, 0.5, 0.7])), dim=0)
    angles = torch.arange(AROUND)[:, None] * 2 * torch.pi / AROUND
    ring = RADIUS * (angles.cos() * first + angles.sin() * torch.linalg.cross(along, first))
    return torch.cat([head + ring, tail + ring])


def tube_people():
    names = list(BONES)
    ends = torch.tensor([own[1:] for own in BONES.values()]).float()
    vertices = torch.cat([_tube(*own) for own in ends])
    sides = [(k, (k + 1) % AROUND) for k in range(AROUND)]
    one = torch.tensor([face for a, b in sides for face in ((a, b, b + AROUND), (a, b + AROUND, a + AROUND))])
    faces = torch.cat([one + 2 * AROUND * bone for bone in range(len(names))])
    rings = torch.eye(2 * len(names)).repeat_interleave(AROUND, 1) / AROUND
    mean = torch.cat([vertices, ends[:, 0]])
    body = Body(
        mean=mean,
        basis=0.05 * mean[None],  # the one way in which bodies differ is their size
        shapes=torch.tensor([[-1.0], [0.0], [1.0]]),
        male=torch.tensor([True, False, True]),
        weights=torch.eye(len(names)).repeat_interleave(2 * AROUND, 0),
        bones=names,
        parents=torch.tensor([names.index(own[0]) if own[0] else -1 for own in BONES.values()]),
        landmark_names=list(LANDMARKS),
        landmarks=rings[[2 * names.index(bone) + end for bone, end in LANDMARKS.values()]],
    )
    generator = torch.Generator().manual_seed(0)
    uv = torch.rand(len(faces), 3, 2, generator=generator)
    texture = torch.randint(150, 256, (8, 8, 4), generator=generator, dtype=torch.uint8)

    def garment(*bones):
        covered = body.weights[:, [names.index(bone) for bone in bones]].sum(1) > 0
        own = covered[faces].all(1)
        anchors = torch.arange(len(vertices))[:, None].expand(-1, 3)
        shares = torch.full(anchors.shape, 1 / 3)
        return Garment(faces[own], uv[own], anchors, shares, torch.zeros_like(vertices), covered, texture)

    garments = {
        "suit/overall": garment("Spine", "LeftArm", "RightArm", "LeftUpLeg", "RightUpLeg", "LeftLeg", "RightLeg"),
        "dress/tunic": garment("Hips", "LowerBack", "Spine"),
        "shoes/pair": garment("LeftFoot", "RightFoot", "LeftToeBase", "RightToeBase"),
        "hair/cap": garment("Head"),
    }
    recordings = Recordings(
        poses=0.3 * torch.randn(50, len(SEGMENTS), 3, generator=generator),
        segments=list(SEGMENTS),
        segment_parents=[parent for parent, _ in SEGMENTS.values()],
        directions=torch.tensor([way for _, way in SEGMENTS.values()]),
    )
    return People(body, Mesh(faces, uv), texture[None], garments, recordings)


# Where a drawing's keypoints are, in a picture of 200 by 300 pixels. The person faces the camera.
_DOTS = {"shoulder": (25, 70), "elbow": (45, 105), "wrist": (70, 125), "hip": (15, 140), "knee": (20, 200)}
DOTS = {
    f"{side}_{name}": (100 + sign * x, y)
    for side, sign in (("left", 1), ("right", -1))
    for name, (x, y) in _DOTS.items()
}


def drawing(scale=1):
    """Grey, with the left wrist red and the other keypoints black."""
    picture = Image.new("RGB", (200 * scale, 300 * scale), (128, 128, 128))
    for name, (x, y) in DOTS.items():
        corners = [scale * (x - 5), scale * (y - 5), scale * (x + 5) - 1, scale * (y + 5) - 1]
        ImageDraw.Draw(picture).rectangle(corners, (255, 0, 0) if name == "left_wrist" else (0, 0, 0))
    return picture


def jpeg(picture):
    picture.save(data := BytesIO(), "JPEG", quality=95, subsampling=0)
    return data.getvalue()


def write_assets(folder):
    person = Person(box=(50, 120, 300, 300), keypoints={name: (2 * x, 2 * y, 1) for name, (x, y) in DOTS.items()})
    photo = Photo(source="coco", jpeg=jpeg(drawing()), zoom=0.5, people=[person], complete=True)
    wall = Photo(source="background", jpeg=jpeg(Image.new("RGB", (60, 40), (90, 110, 130))))
    write_people(folder / "people.npz", tube_people())
    write_photos(folder / "photos.pkl", [photo, photo.model_copy(update={"held_out": True}), wall])
    return folder
