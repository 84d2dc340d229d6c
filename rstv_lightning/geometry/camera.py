"""OpenCV's camera model, and the virtual camera that looks straight at the person."""

from dataclasses import dataclass, field, replace

import torch
from jaxtyping import Bool, Float
from kornia.geometry import calibration, camera
from torch import Tensor
from torch.nn.functional import normalize, pad

from rstv_lightning.errors import InputError


@dataclass(frozen=True)
class Camera:
    """A calibrated camera, in float64. Pixel (0, 0) is the centre of the top-left pixel."""

    size: tuple[int, int]  # width, height
    matrix: Float[Tensor, "3 3"]
    distortion: Float[Tensor, " coefficients"] = field(default_factory=lambda: torch.zeros(4).double())
    rotation: Float[Tensor, "3 3"] = field(default_factory=lambda: torch.eye(3).double())  # world to camera
    translation: Float[Tensor, "3"] = field(default_factory=lambda: torch.zeros(3).double())  # mm
    fisheye: bool = False
    size_is_guessed: bool = False  # from the principal point

    @classmethod
    def assumed(cls, size: tuple[int, int], relative_focal: float) -> "Camera":
        """An ideal camera whose focal length is `relative_focal` times the picture's longer side."""
        focal = relative_focal * max(size)
        width, height = size
        matrix = [[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]]
        return cls(size, torch.tensor(matrix, dtype=torch.float64))

    @property
    def relative_focal(self) -> float:
        return float(self.matrix[0, 0] * self.matrix[1, 1]) ** 0.5 / max(self.size)

    def fitted_to(self, size: tuple[int, int], video: str) -> "Camera":
        """This camera for a video of `size`: unchanged within 1%, rescaled for the same shape, else refused.

        A calibration of pixels that are not square fits the video as it is displayed, where they are.
        """
        across = size[0] / self.size[0]
        down = size[1] / self.size[1]
        if max(abs(across - 1), abs(down - 1)) <= (0.1 if self.size_is_guessed else 0.01):
            return replace(self, size=size, size_is_guessed=False)
        if self.size_is_guessed:
            raise InputError(
                f"{video} is {size[0]}x{size[1]}, and its calibration's size is only twice its principal point; "
                "write in the size of the pictures that it was made from"
            )
        becomes_square = abs(float(self.matrix[0, 0] / self.matrix[1, 1]) * across / down - 1) <= 0.02
        if abs(across / down - 1) > 0.01 and not (becomes_square and abs(across / down - 1) > 0.05):
            raise InputError(
                f"{video} is {size[0]}x{size[1]} but its calibration is for {self.size[0]}x{self.size[1]}; "
                "use a calibration made at the video's shape and rotation"
            )
        rescale = self.matrix.new_tensor([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        return replace(self, size=size, matrix=rescale @ self.matrix)

    def from_world(self, points: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 3"]:
        """World points in the camera's frame, mm."""
        return points.double() @ self.rotation.T + self.translation

    @property
    def centre(self) -> Float[Tensor, "3"]:
        """Where it stands in the world, mm."""
        return -self.translation @ self.rotation

    @property
    def lens(self) -> "Camera":
        """The same camera as the origin of its own world."""
        return Camera(self.size, self.matrix, self.distortion, fisheye=self.fisheye)

    def scaled(self, factor: float) -> "Camera":
        """With its translation in another unit."""
        return replace(self, translation=factor * self.translation)

    @property
    def is_placed(self) -> bool:
        """False for a lens alone, whose world is its own frame."""
        return bool(self.translation.any()) or not self.rotation.allclose(torch.eye(3).double())

    def project(self, points: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 2"]:
        """Pixels of points in the camera's frame, lens distortion included."""
        plane = (points[..., :2] / points[..., 2:]).double().reshape(-1, 2)
        if self.fisheye:
            pixels = camera.distort_points_kannala_brandt(plane, self._fisheye_parameters())
        elif not self.distortion.any():  # kornia's general model would cost a live stream more than its networks do
            pixels = plane * self.matrix.diagonal()[:2] + self.matrix[:2, 2]
        else:
            pixels = calibration.distort_points(plane, self.matrix, self.distortion, torch.eye(3).double())
        return pixels.reshape(*points.shape[:-1], 2).to(points.dtype)

    def shows(self, pixels: Float[Tensor, "*N 2"]) -> Bool[Tensor, "*N"]:
        """Whether they lie inside the picture."""
        return ((pixels >= -0.5) & (pixels <= torch.tensor(self.size) - 0.5)).all(-1)

    def rays(self, pixels: Float[Tensor, "*N 2"]) -> Float[Tensor, "*N 3"]:
        """The points at depth 1 that project to these pixels."""
        flat = pixels.double().reshape(-1, 2)
        if self.fisheye:
            plane = camera.undistort_points_kannala_brandt(flat, self._fisheye_parameters())
        elif not self.distortion.any():
            plane = (flat - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        else:
            plane = calibration.undistort_points(flat, self.matrix, self.distortion, torch.eye(3).double(), 20)
        return pad(plane, (0, 1), value=1.0).reshape(*pixels.shape[:-1], 3).to(pixels.dtype)

    def magnification(self, points: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N"]:
        """Pixels per unit of length at each point: focal length over depth, as the lens changes it there."""
        if not self.fisheye and not self.distortion.any():
            return (self.relative_focal * max(self.size) / points[..., 2].double().abs()).to(points.dtype)
        here = points.double()[..., None, :]
        step = 1e-6 * here[..., 2:]
        jacobian = (self.project(here + step * torch.eye(3).double()[:2]) - self.project(here)) / step
        return jacobian.det().abs().sqrt().to(points.dtype)

    def _fisheye_parameters(self) -> Float[Tensor, "8"]:
        return torch.cat([self.matrix.diagonal()[:2], self.matrix[:2, 2], self.distortion])


def virtual_camera(rays: Float[Tensor, "*N 3"]) -> Float[Tensor, "*N 3 3"]:
    """Axes, as columns, of a camera turned without roll to look along each ray.

    A crop looks the same wherever it lies in the picture, so it can only tell the pose in these axes:
    `joints @ axes` enters them and `joints @ axes.mT` leaves (Yu et al., Perspective Crop Layers, 2021).
    """
    forward = normalize(rays, dim=-1)
    x, _, z = forward.unbind(-1)
    right = normalize(torch.stack([z, torch.zeros_like(x), -x], dim=-1), dim=-1)
    return torch.stack([right, torch.linalg.cross(forward, right), forward], dim=-1)
