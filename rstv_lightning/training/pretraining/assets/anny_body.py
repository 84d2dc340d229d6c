"""A linear model of adult bodies, fitted to samples of NAVER's Anny."""

import numpy as np
import torch

from rstv_lightning.errors import InputError
from rstv_lightning.training.pretraining.assets.people_file import Body, Mesh

SAMPLES = 400
CHUNK = 25  # bodies that Anny makes at once
COMPONENTS = 16
# Anny's phenotypes run from 0 to 1. Its age is a young adult's at two thirds; younger bodies only widen the fit.
PHENOTYPES = {
    "age": (0.55, 0.95),
    "muscle": (0.2, 0.9),
    "weight": (0.1, 1.0),
    "height": (0.3, 0.55),
    "proportions": (0.1, 0.9),
}
ADULT = 0.67
MALE = 0.2  # a gender below which a body may go shirtless


@torch.no_grad()
def anny_body() -> tuple[Body, Mesh]:
    """On MakeHuman's own vertices, to which its garments are anchored."""
    try:
        import anny
        from anny.keypoints import KeypointsRegressor
        from anny.models.model_data import TopologyConfig
    except ImportError:
        raise InputError('the bodies need Anny; in a clone, run: pip install ".[assets]"') from None

    topology = TopologyConfig("makehuman", remove_unattached_vertices=False)
    model = anny.Anny(rig="cmu_mb", topology=topology, skinning_method="lbs").to(dtype=torch.float32)
    random = np.random.default_rng(0)
    drawn = {name: random.uniform(low, high, SAMPLES) for name, (low, high) in PHENOTYPES.items()}
    drawn["gender"] = random.beta(0.4, 0.4, SAMPLES)
    phenotypes = {name: torch.from_numpy(values).float() for name, values in drawn.items()}
    chunks = []
    for rows in torch.arange(SAMPLES).split(CHUNK):
        rest = model(phenotype_kwargs={name: values[rows] for name, values in phenotypes.items()})
        chunks.append(torch.cat([rest["rest_vertices"], rest["rest_bone_heads"]], dim=1))
    bodies = torch.cat(chunks)

    mean = bodies.mean(0)
    changes = (bodies - mean).flatten(1)
    shapes = SAMPLES**0.5 * torch.linalg.eigh(changes @ changes.T).eigenvectors.flip(1)[:, :COMPONENTS]
    basis = (shapes.T @ changes / SAMPLES).unflatten(1, (-1, 3))
    weights = torch.zeros(len(model.vertex_bone_weights), model.bone_count)
    weights.scatter_add_(1, model.vertex_bone_indices.long(), model.vertex_bone_weights)
    landmarks = KeypointsRegressor.coco(model)
    adult = phenotypes["age"] >= ADULT
    body = Body(
        mean=mean,
        basis=basis,
        shapes=shapes[adult],
        male=phenotypes["gender"][adult] < MALE,
        weights=weights,
        bones=list(model.bone_labels),
        parents=torch.tensor(list(model.bone_parents)),
        landmark_names=list(landmarks.labels),
        landmarks=landmarks.regression_weights,
    )
    return body, Mesh(model.faces, model.texture_coordinates[model.face_texture_coordinate_indices])
