"""Seeded videos of several people, pasted from a studio with fixed cameras and from real recordings."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from cut_outs import CutOut, cut_out, empty_room
from jaxtyping import Float
from PIL import Image as Pillow

from rstv_lightning.datasets.clip import Clip, Dataset
from rstv_lightning.io.frames import Image
from rstv_lightning.io.video import write_video

RATE = 50.0  # of the studio; a scene with a real person in it has half of that
SECONDS = 3.0
FEWEST_SECONDS = 2.0
REAL_SIDE = (230.0, 300.0)  # pixels, to which a real person is scaled


class Actor(NamedTuple):
    subject: str
    frames: Sequence[CutOut | None]  # None where they are absent
    path: Float[np.ndarray, "N 2"]  # where their hips are put
    zoom: float = 1.0


class Scene(NamedTuple):
    rooms: Sequence[Image]  # for each frame
    actors: Sequence[Actor]
    rate: float = RATE


def write_scene(scene: Scene, video: Path) -> None:
    """Beside the video go its labels: a column for each subject, which is NaN where they are absent."""
    subjects = list(dict.fromkeys(actor.subject for actor in scene.actors))
    shape = len(scene.rooms), len(subjects)
    labels = {name: np.full((*shape, *more), np.nan) for name, more in [("limbs", (12, 2)), ("pose", (12, 3))]}
    labels |= {"side": np.full(shape, np.nan), "shown": np.zeros(shape)}
    far_to_near = sorted(scene.actors, key=lambda one: one.zoom * np.mean([own.side for own in one.frames if own]))

    def pictures() -> Iterator[tuple[float, Image]]:
        for row, room in enumerate(scene.rooms):
            picture = Pillow.fromarray(room)
            owners = Pillow.new("L", picture.size, 255)
            areas = np.full(len(subjects), np.inf)
            for actor in far_to_near:
                if (own := actor.frames[row]) is None:
                    continue
                column = subjects.index(actor.subject)
                sprite = own.picture.resize([round(actor.zoom * side) for side in own.picture.size])
                corner = (actor.path[row] + actor.zoom * (own.corner - own.centre)).round()
                solid = sprite.getchannel("A").point(lambda alpha: 255 * (alpha > 127))
                picture.paste(sprite, corner.astype(int).tolist(), sprite)
                owners.paste(column, corner.astype(int).tolist(), solid)
                areas[column] = solid.histogram()[255]
                labels["limbs"][row, column] = corner + actor.zoom * (own.limbs - own.corner)
                labels["pose"][row, column] = own.pose
                labels["side"][row, column] = actor.zoom * own.side
            labels["shown"][row] = owners.histogram()[: len(subjects)] / areas
            yield row / scene.rate, np.asarray(picture)

    write_video(video, pictures(), scene.rate)
    np.savez(video.with_suffix(".npz"), allow_pickle=False, **labels)


class Director:
    """Casts the subjects of some splits. Each kind of scene takes its number, which seeds it."""

    def __init__(self, studio: Dataset, real: Dataset, splits: Sequence[str]) -> None:
        self.studio = studio
        self.real = real
        self.splits = splits
        self.room = cache(self._room)
        self.rng = np.random.default_rng(0)

    def scene(self, kind: str, number: int) -> Scene:
        self.rng = np.random.default_rng([number, *kind.encode(), *"".join(self.splits).encode()])
        make: Callable[[int], Scene] = getattr(self, kind)
        return make(number)

    def crossing(self, number: int) -> Scene:
        """Every fourth is with a real person."""
        if number % 4 < 3:
            return self._passing(self._cast(2), wait=0)
        [clip] = self._cast(1)
        real = self._pick([clip for clip in self._usable(self.real) if clip.split in self.splits])
        length = min(len(real), len(clip) // 2, int(SECONDS * RATE / 2))
        rendered = self._actor(clip, 2 * length, stride=2)
        frames = cut_out(real.part(0, length), self.real.skeleton, empty_room([real], self.real.skeleton, 20))
        zoom = self.rng.uniform(*REAL_SIDE) / frames[0].side
        path = zoom * np.array([own.centre for own in frames])
        pasted = Actor(real.subject, frames, path - path.mean(0) + rendered.path.mean(0), zoom)
        return Scene([self.room(clip.camera_name)] * length, self._crossed(rendered, pasted, wait=0), RATE / 2)

    def hidden(self, number: int) -> Scene:
        """One stays behind the other for a second, and then goes on or turns back."""
        return self._passing(self._cast(2, seconds=SECONDS), wait=int(RATE), back=number % 2 == 1)

    def alike(self, number: int) -> Scene:
        """One subject crosses another take of themselves."""
        [first] = self._cast(1)
        takes = [clip for clip in self._usable(self.studio) if clip.subject == first.subject and clip is not first]
        return self._passing([first, self._pick([clip for clip in takes if clip.camera_name == first.camera_name])], 0)

    def cut(self, number: int) -> Scene:
        """To a stranger, and back. Every other scene keeps its camera, and every fourth the place in it too."""
        first, stranger = self._cast(2)
        if number % 2:
            views = [clip for clip in self._usable(self.studio) if clip.subject == stranger.subject]
            stranger = self._pick([clip for clip in views if clip.camera_name != first.camera_name])
        shot = int(RATE)
        one, other = self._actor(first, 2 * shot), self._actor(stranger, shot)
        path = other.path + (number % 4 == 0) * (one.path[shot - 1] - other.path[0])
        gap = [None] * shot
        actors = [
            Actor(one.subject, [*one.frames[:shot], *gap, *one.frames[shot:]], np.insert(one.path, shot, path, 0)),
            Actor(other.subject, [*gap, *other.frames, *gap], np.tile(path, (3, 1))),
        ]
        return Scene([self.room(clip.camera_name) for clip in (first, stranger, first) for _ in gap], actors)

    def crowd(self, number: int) -> Scene:
        """Four, six or eight in a room of twice the width. Neighbours change places."""
        clips = self._cast(4 + 2 * (number % 3), seconds=SECONDS)
        actors = [self._actor(clip, int(SECONDS * RATE)) for clip in clips]
        room = self.room(clips[0].camera_name)
        places = np.linspace(0.2, 1.8, len(clips)) * room.shape[1]
        ends = places.reshape(-1, 2)[:, ::-1].flatten()
        moved = [_steered(actor, start, end) for actor, start, end in zip(actors, places, ends, strict=True)]
        return Scene([np.hstack([room, room[:, ::-1]])] * len(actors[0].frames), moved)

    def four(self, number: int) -> Scene:
        """They keep their places."""
        clips = self._cast(4, seconds=SECONDS)
        room = self.room(clips[0].camera_name)
        places = np.linspace(0.14, 0.86, 4) * room.shape[1]
        actors = [self._actor(clip, int(SECONDS * RATE)) for clip in clips]
        return Scene([room] * len(actors[0].frames), list(map(_steered, actors, places, places)))

    def beside(self, number: int) -> Scene:
        """The first is where they were filmed, and the second stays just out of their reach."""
        clips = self._cast(2)
        one, other = (self._actor(clip, min(*map(len, clips), int(SECONDS * RATE))) for clip in clips)
        room = self.room(clips[0].camera_name)
        way = 1 if one.path[:, 0].mean() < room.shape[1] / 2 else -1
        reaches = [
            max(float((sign * (own.limbs - own.centre)[:, 0]).max()) + 0.08 * own.side for own in actor.frames if own)
            for actor, sign in ((one, way), (other, -way))
        ]
        path = np.c_[one.path[:, 0] + way * sum(reaches), other.path[:, 1]]
        return Scene([room] * len(path), [one, other._replace(path=path)])

    def _passing(self, clips: Sequence[Clip], wait: int, back: bool = False) -> Scene:
        length = min(*map(len, clips), int(SECONDS * RATE))
        one, other = (self._actor(clip, length) for clip in clips)
        actors = self._crossed(one, other._replace(subject=f"{other.subject}'"), wait, back)
        return Scene([self.room(clips[0].camera_name)] * length, actors)

    def _crossed(self, one: Actor, other: Actor, wait: int, back: bool = False) -> list[Actor]:
        """Both keep their own sway. They start about a body's height apart, and meet near the middle."""
        way = self.rng.choice([-1, 1])
        reaches = self.rng.dirichlet([2, 2]) * self.rng.uniform(180, 300)
        middle = self.rng.uniform(280, 360)
        one, other = (
            _steered(actor, middle - sign * reach, middle + sign * reach)
            for actor, sign, reach in zip((one, other), (way, -way), reaches, strict=True)
        )
        if wait:
            length = len(one.path)
            knots = [0, (length - wait) / 2, (length + wait) / 2, length]
            apart = way * reaches.sum() * np.interp(np.arange(length), knots, [1, 0, 0, 1 if back else -1])
            other = other._replace(path=np.c_[one.path[:, 0] + apart, other.path[:, 1]])
        return [one, other]

    def _actor(self, clip: Clip, length: int, stride: int = 1) -> Actor:
        start = int(self.rng.integers(len(clip) - length + 1))
        frames = cut_out(clip.part(start, start + length), self.studio.skeleton, self.room(clip.camera_name))[::stride]
        return Actor(clip.subject, frames, np.array([own.centre for own in frames]))

    def _cast(self, people: int, seconds: float = FEWEST_SECONDS) -> list[Clip]:
        """Clips of different subjects from one camera. Other splits make up the numbers."""
        usable = self._usable(self.studio, seconds)
        camera = self._pick(usable).camera_name
        shuffled = [usable[row] for row in self.rng.permutation(len(usable)) if usable[row].camera_name == camera]
        cast: dict[str, Clip] = {}
        for clip in sorted(shuffled, key=lambda clip: clip.split not in self.splits):
            cast.setdefault(clip.subject, clip)
        return list(cast.values())[:people]

    def _pick(self, clips: Sequence[Clip]) -> Clip:
        return clips[int(self.rng.integers(len(clips)))]

    def _usable(self, dataset: Dataset, seconds: float = FEWEST_SECONDS) -> list[Clip]:
        long = [clip for clip in dataset.clips if clip.times[-1] - clip.times[0] >= seconds]
        return [clip for clip in long if clip.joints.isfinite().all() and clip.in_view(dataset.skeleton.root).all()]

    def _room(self, camera: str) -> Image:
        clips = [clip for clip in self.studio.clips if clip.camera_name == camera]
        return empty_room(clips[:: max(1, len(clips) // 15)], self.studio.skeleton, 2)


def _steered(actor: Actor, start: float, end: float) -> Actor:
    """With a steady drift that takes them from one column of the picture to another."""
    across = actor.path[:, 0]
    drift = np.linspace(start - across[0], end - across[-1], len(across))
    return actor._replace(path=np.c_[across + drift, actor.path[:, 1]])
