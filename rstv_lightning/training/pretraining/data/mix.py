"""How many pictures of each kind a batch has."""

from typing import NamedTuple


class Mix(NamedTuple):
    """The batch has them in this order."""

    rendered: int
    photographed: int
    empty: int

    @classmethod
    def of(cls, total: int, photographed: float, empty: float) -> "Mix":
        """From shares. Each kind that has a share gets a picture, as far as one is left to render."""
        real = min(max(round(photographed * total), photographed > 0), total - 1)
        nobody = min(max(round(empty * total), empty > 0), total - 1 - real)
        return cls(total - real - nobody, int(real), int(nobody))

    @property
    def total(self) -> int:
        return self.rendered + self.photographed + self.empty

    @property
    def rendered_rows(self) -> slice:
        return slice(self.rendered)

    @property
    def photographed_rows(self) -> slice:
        return slice(self.rendered, self.rendered + self.photographed)
