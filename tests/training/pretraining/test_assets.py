import json
import os
import pickle
import shutil
from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation
from support import edit, rstv
from tube_people import DOTS, SEGMENTS, drawing, tube_people

from rstv_lightning.errors import InputError
from rstv_lightning.training.pretraining.assets import building
from rstv_lightning.training.pretraining.assets.cmu import read_cmu
from rstv_lightning.training.pretraining.assets.coco import list_coco
from rstv_lightning.training.pretraining.assets.makehuman import read_makehuman
from rstv_lightning.training.pretraining.assets.people_file import read_people
from rstv_lightning.training.pretraining.assets.photo_files import read_photos

NAMES = [*DOTS, "neck"]


@pytest.fixture
def cmu(tmp_path):
    """The left knee bends by 4 degrees a frame, about an axis that is turned 20 degrees about the file's z."""
    folder = tmp_path / "cmu" / "subjects" / "01"
    folder.mkdir(parents=True)
    lines = ["# a comment", ":version 1.10", ":units", "  angle deg", ":root", "  axis XYZ", ":bonedata"]
    for name, (_, (x, y, z)) in list(SEGMENTS.items())[1:]:
        axis, channels = ("0 0 20", "rx") if name == "ltibia" else ("0 0 0", "rx ry rz")
        lines += ["begin", f"name {name}", f"direction {x} {z} {-y}", f"axis {axis} XYZ", f"dof {channels}"]
        lines += ["limits (-10.0 170.0)", "  (-70.0 70.0)", "end"]
    lines += [":hierarchy", "begin", *(f"{parent} {name}" for name, (parent, _) in SEGMENTS.items() if parent), "end"]
    (folder / "01.asf").write_text("\n".join(lines))
    frames = ["#!OML:ASF 01.asf", ":FULLY-SPECIFIED", ":DEGREES"]
    for frame in range(25):
        angles = {"root": "5 17 9 0 90 0", "ltibia": 4 * min(frame, 16), "rhumerus": "90 90 0"}
        frames += [str(frame + 1), *(f"{name} {angles.get(name, '0 0 0')}" for name in SEGMENTS)]
    (folder / "01_01.amc").write_text("\n".join(frames))
    return tmp_path / "cmu"


@pytest.fixture
def makehuman(tmp_path):
    root = tmp_path / "makehuman" / "public" / "data"
    skin = root / "skins/young_asian_male/textures"
    hair = root / "proxies/hair/bob01"
    for folder, colour in ((skin, (200, 150, 120)), (hair, (10, 20, 30, 255))):
        folder.mkdir(parents=True)
        Image.new("RGBA"[: len(colour)], (16, 16), colour).save(folder / "diffuse.png")
    mesh = {
        "faces": [11, 0, 1, 2, 3, 0, 3, 2, 1, 0],
        "uvs": [[0, 0, 1, 0, 1, 1, 0, 1]],
        "ref_vIdxs": [[vertex] * 3 for vertex in (0, 1, 9, 8)],
        "weights": [[1, 0, 0]] * 4,
        "offsets": [[0, 1, 2]] * 4,
        "materials": [{"mapDiffuse": "diffuse.png"}],
        "metadata": {"deleteVerts": json.dumps([1] + [0] * 495)},
    }
    (hair / "bob01.json").write_text(json.dumps(mesh))
    return tmp_path / "makehuman"


def write_coco(folder, names=NAMES, file_name="{}.jpg", path="annotations/person_keypoints_val.json", scale=4):
    """Pictures of a person, of nobody, of a crowd, and one that was not downloaded."""
    (folder / "val").mkdir(parents=True)
    for number in range(3):
        drawing(scale).save(folder / "val" / f"{number}.jpg")
    points = [value for x, y in DOTS.values() for value in (4 * x, 4 * y, 2)] + [400, 200, 2]
    points[:3] = 0, 0, 0
    person = {"image_id": 0, "category_id": 1, "bbox": [100, 240, 600, 600], "keypoints": points}
    document = {
        "images": [{"id": n, "file_name": file_name.format(n), "width": 800, "height": 1200} for n in range(4)],
        "annotations": [person, person | {"image_id": 2, "iscrowd": 1}, person | {"image_id": 1, "category_id": 2}],
        "categories": [{"id": 1, "keypoints": names}, {"id": 2, "name": "chair"}],
    }
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / path).write_text(json.dumps(document), encoding="utf-8-sig")
    return folder


def test_recordings_are_turned_to_z_up_and_thinned(cmu):
    recordings = read_cmu(cmu)
    assert recordings.segments == list(SEGMENTS)
    np.testing.assert_allclose(recordings.directions[1:], [way for _, way in SEGMENTS.values()][1:], atol=1e-6)
    turns = dict(zip(recordings.segments, recordings.poses.double().numpy().swapaxes(0, 1), strict=True))
    knee = np.radians([16, 32, 48, 64])[:, None] * [np.cos(np.radians(20)), 0, np.sin(np.radians(20))]
    np.testing.assert_allclose(turns["ltibia"], knee, atol=1e-3)
    np.testing.assert_allclose(turns["root"][0], [0, 0, np.pi / 2], atol=1e-3)
    # About the file's x and then its y: its y goes to z and then to x. That y is our z.
    np.testing.assert_allclose(Rotation.from_rotvec(turns["rhumerus"][0]).apply([0, 0, 1]), [1, 0, 0], atol=2e-3)


def test_recordings_read_alike_in_capitals_with_windows_lines_and_the_studios_are_left_out(cmu):
    clean = read_cmu(cmu).poses
    shutil.copy(cmu / "subjects/01/01_01.amc", cmu / "16_12.amc")
    for path in list((cmu / "subjects/01").iterdir()):
        (cmu / path.name.upper()).write_bytes(path.read_text().upper().replace("\n", "\r\n\r\n").encode("utf-8-sig"))
        path.unlink()
    assert torch.equal(read_cmu(cmu).poses, clean)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("01_01.amc", "ltibia 32\n", "", "lacks numbers for ltibia"),
        ("01_01.amc", "ltibia 32\n", "ltibia nan\n", "lacks numbers for ltibia"),
        ("01_01.amc", ":DEGREES", ":RADIANS", "degrees"),
        ("01.asf", "angle deg", "angle rad", "degrees"),
        ("01.asf", "rwrist", "rpaw", "not one of CMU's skeletons.*rwrist"),
    ],
)
def test_a_faulty_recording_is_named(cmu, name, old, new, message):
    edit(cmu / "subjects/01" / name, old, new)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_cmu(cmu)


def test_a_garment_is_triangles_in_metres_with_z_up(makehuman):
    skins, garments = read_makehuman(makehuman)
    assert skins[0, 0, 0].tolist() == [200, 150, 120, 255]
    hair = garments["hair/bob01"]
    assert hair.faces.tolist() == [[0, 1, 2], [0, 2, 3]]
    assert hair.uv[0].tolist() == [[0, 1], [1, 1], [1, 0]]
    assert hair.offsets[0].tolist() == pytest.approx([0, -0.2, 0.1])
    assert hair.hides.nonzero().tolist() == [[0]]


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"names": [name.replace("left_", "L ").replace("right_", "R ").title() for name in NAMES]},
        {"file_name": "C:\\Data\\VAL\\{}.JPG", "path": "val/_annotations.coco.json"},
        {"scale": 2},  # the pictures were shrunk after they were labelled
    ],
)
def test_cocos_labels_stay_on_their_keypoints(tmp_path, form):
    labelled, nobody, crowd = (own.read(False) for own in list_coco(write_coco(tmp_path, **form)))
    assert (nobody.source, crowd.source, crowd.people, crowd.complete) == ("background", "coco", [], False)
    [person] = labelled.people
    assert set(person.keypoints) == set(NAMES[1:-1])  # the first is unlabelled, and sets disagree on the neck
    x, y, _ = person.keypoints["left_wrist"]
    red, green, _ = Image.open(BytesIO(labelled.jpeg)).getpixel((labelled.zoom * x, labelled.zoom * y))
    assert red - green > 200


def test_numbers_as_text_read_alike_and_wrong_ones_are_named(tmp_path):
    path = write_coco(tmp_path) / "annotations/person_keypoints_val.json"
    clean = list_coco(tmp_path)
    document = json.loads(path.read_bytes(), parse_int=str)
    path.write_text(json.dumps(document))
    assert list_coco(tmp_path) == clean
    document["annotations"][0]["keypoints"].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="image 0 lacks three numbers"):
        list_coco(tmp_path)
    edit(path, '"800"', '"n/a"')
    with pytest.raises(InputError, match=r"images.0.width = n/a"):
        list_coco(tmp_path)


def test_photographs_that_do_not_fit_their_labels_are_named(tmp_path):
    write_coco(tmp_path)
    drawing().rotate(90, expand=True).save(tmp_path / "val/0.jpg")
    with pytest.raises(InputError, match=r"0.jpg is \(300, 200\) pixels, but it was labelled at \(800, 1200\)"):
        list_coco(tmp_path)[0].read(False)
    shutil.copytree(tmp_path / "val", tmp_path / "train")
    with pytest.raises(InputError, match="could be"):
        list_coco(tmp_path)
    with pytest.raises(InputError, match="holds no picture with keypoints"):
        list_coco(tmp_path / "annotations")


@pytest.mark.parametrize("photographs", [True, False])
def test_what_is_built_is_read_back(cmu, makehuman, tmp_path, monkeypatch, photographs):
    tubes = tube_people()
    monkeypatch.setattr(building, "anny_body", lambda: (tubes.body, tubes.mesh))
    photos = [write_coco(tmp_path / "coco")] * photographs
    said = building.build_assets(tmp_path / "out", makehuman, cmu, photos, [])
    assert f"1 garments, 4 poses, {len(photos)} labelled photographs and {len(photos)} backgrounds" in said
    people = read_people(tmp_path / "out/people.npz")
    assert torch.equal(people.body.basis, tubes.body.basis)
    assert (people.body.bones, list(people.garments)) == (tubes.body.bones, ["hair/bob01"])
    sources = [photo.source for path in (tmp_path / "out").glob("*.pkl") for photo in read_photos(path)]
    assert sources == ["coco", "background"] * photographs


def test_the_command_names_a_wrong_folder_and_leaves_nothing(cmu, makehuman, tmp_path):
    (cmu / "subjects/01/01.asf").unlink()
    done = rstv("assets", tmp_path / "out", "--makehuman", makehuman, "--cmu", cmu, fails=True)
    assert "put 01.asf beside it" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_pickle_gives_plain_data_or_nothing(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = tmp_path / "photos.pkl"
    rows = [{"source": "mpii", "jpeg": b"1", "zoom": 1, "people": [], "complete": False}, {"source": "x", "jpeg": b"2"}]
    path.write_bytes(pickle.dumps(rows))
    assert [photo.split for photo in read_photos(path)] == ["val", "train"]
    for content, message in (
        (pickle.dumps([MakesAFolder()]), "only plain data"),
        (pickle.dumps([np.zeros(1)]), "only plain data"),
        (pickle.dumps(rows)[:-9], "cannot be read"),
        (pickle.dumps([{"source": "coco"}]), "jpeg is missing"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_photos(path)
    assert not (tmp_path / "made").exists()


def test_a_damaged_people_file_is_named(assets, tmp_path):
    path = tmp_path / "people.npz"
    path.write_bytes((assets / "people.npz").read_bytes()[:5000])
    with pytest.raises(InputError, match="is damaged"):
        read_people(path)
    np.savez(path, skins=np.zeros(1))
    with pytest.raises(InputError, match="lacks the array 'mean'"):
        read_people(path)
