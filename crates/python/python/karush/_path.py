"""The optimum of a problem whose vectors move linearly."""

from . import _karush
from ._arrays import Floats
from ._solution import Certificate, Solution, Status


class Path:
    """The optimum for every t of a range, as made by `Problem.path`.

    x is linear in t between two breakpoints, and the verifier has proved every point between
    them. Where the optimum at a breakpoint is not unique, the path may jump there.
    """

    status: Status
    """It is "optimal" if the path reaches its end, and otherwise says why it stops."""
    breakpoints: Floats
    """Where x bends or jumps, in the path's order, with the start and any finite last t."""
    certificate: Certificate | None = None
    """If it is infeasible or unbounded after its last breakpoint, the proof at `certified_at`."""
    certified_at: float | None = None

    def __init__(self, path: _karush.Path) -> None:
        self._path, self.status, self.breakpoints = path, path.status(), path.breakpoints()
        if beyond := path.beyond():
            self.certified_at, self.certificate = beyond[0], beyond[1].certificate

    def at(self, t: float) -> Solution:
        """The solution at t, checked as any other is. Past the last segment, it is solved for."""
        return self._path.at(t)

    def __repr__(self) -> str:
        return f"<karush.Path with {len(self.breakpoints)} breakpoints: {self.status}>"
