import pytest
from support import STORED

from rstv_lightning.io import model_folder
from rstv_lightning.io.model_folder import add_graphs, read_model, write_model


def test_graphs_are_added_to_a_saved_model_or_it_stays_as_it_was(tmp_path, monkeypatch):
    spec, weights, _ = read_model(STORED / "model")
    write_model(tmp_path / "model", spec, weights, {})
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(model_folder, "CONFIG", None)  # so that writing fails half way
        add_graphs(tmp_path / "model", spec, weights, {"coarse": b"graph"})
    assert read_model(tmp_path / "model")[2] == {}
    add_graphs(tmp_path / "model", spec, weights, {"coarse": b"graph"})
    _, saved, graphs = read_model(tmp_path / "model")
    assert graphs == {"coarse": b"graph"}
    assert all(saved[name].equal(weight) for name, weight in weights.items())
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
