"""The named models, which need no folder."""

from rstv_lightning.ready import skeleton
from rstv_lightning.ready.networks import SmallNetwork
from rstv_lightning.spec import ModelSpec

PHONE_FOCAL = 0.8  # over the picture's longer side: a phone's main camera, about 29 mm on full frame, when it films


def ready_spec(name: str) -> ModelSpec:
    """`name` is one of `READY_MODELS`."""
    fast = name == "ready-fast"
    return ModelSpec.model_validate(
        {
            "joints": list(skeleton.SKELETON.joints.items()),
            "mirror": skeleton.SKELETON.mirror,
            "bone_lengths": skeleton.BONE_LENGTHS,
            "span": skeleton.SPAN,
            "window": 1,
            "frame_rate": 30.0,
            "relative_focal": PHONE_FOCAL,
            "calibration_units": "mm",
            "up": "z",
            "virtual_camera": False,
            "flip_averaging": False,
            "motion": None,
            "features": {
                "name": "ready",
                "crop_size": SmallNetwork.crop_size,
                # These give it every frame of video at up to 25, and up to 30, frames a second.
                "small_rate": 17.0 if fast else 23.0,
                "large_rate": 0.0 if fast else 5.0,
            },
            "regressor": {"name": "filter"},
            "height": skeleton.HEIGHT,
            "foot_level": skeleton.SOLE,
            "of_people": True,
        }
    )
