"""QPs as ten fields state them, in their own units. Each has an optimum for every seed."""

from collections.abc import Callable, Iterator
from re import search

import numpy as np
from applications_fitting import calibration, frontier, horizon, metabolism, unmixing
from modelling import Model
from numpy.random import Generator
from qp_suites import Problem
from scipy import sparse


def radiotherapy(random: Generator, large: bool) -> Model:
    """Beamlet weights in monitor units for a slice in mm, with a dose variable in Gy per voxel."""
    side, beams, width = (56, 9, 2.5) if large else (12, 5, 10.0)
    grid = np.linspace(-100, 100, side)
    voxels = np.stack(np.meshgrid(grid, grid), axis=2).reshape(-1, 2)
    voxels = voxels[np.hypot(*voxels.T) < 100]
    centre, offsets = random.uniform(-10, 10, 2), np.arange(-45, 45.1, width)
    columns = []
    for angle in 2 * np.pi * (np.arange(beams) + random.uniform()) / beams:
        along, across = (voxels @ [np.cos(a), np.sin(a)] for a in (angle, angle + np.pi / 2))
        depth = along + np.sqrt(100**2 - across**2)
        aside = across[:, None] - offsets - centre @ [-np.sin(angle), np.cos(angle)]
        columns.append(0.01 * np.exp(-0.005 * depth[:, None] - (aside / width) ** 2))
    influence = np.hstack(columns)
    influence[influence < 1e-5] = 0
    # The tumour wraps around an organ at risk.
    organ = np.hypot(*(voxels - centre - [0, 28]).T) < 18
    tumour = (np.hypot(*(voxels - centre).T) < 40) & ~organ

    model, each = Model(), sparse.eye(len(voxels), format="csr")
    steps = sparse.kron(sparse.eye(beams), np.diff(np.eye(len(offsets)), axis=0), "csr")
    fluence = model.variables(influence.shape[1], 0, P=1e-6 * steps.T @ steps)
    weight = 200 * tumour / tumour.sum()
    dose = model.variables(len(voxels), high=np.where(organ, 45, 66), P=weight, q=-60 * weight)
    model.equate({fluence: influence, dose: -1})
    for part, threshold, priority in ((organ, 20, 20), (~organ & ~tumour, 30, 10)):
        excess = model.variables(part.sum(), 0, P=2 * priority / part.sum())
        model.require({dose: each[part], excess: -1}, high=threshold)
    model.require({dose: organ[None] / organ.sum()}, high=26)
    return model


def contact(random: Generator, large: bool) -> Model:
    """Impulses in N·s over one time step of a shaken dry-stone wall, on the friction cones' edges.

    There are more contacts than freedoms, so the impulses are not unique.
    """
    courses, across = (20, 30) if large else (4, 4)
    bodies, step, friction, length, height = courses * across, 1 / 240, 0.6, 0.4, 0.2
    course, place = np.divmod(np.arange(bodies), across)
    centres = np.c_[length * (place + course % 2 / 2), height * (course + 0.5)]
    # Each stone rests on both ends of its overlap with each stone below; −1 is the ground.
    touches = [(body, -1, end) for body in range(across) for end in (-0.5, 0.5)]
    for body in range(across, bodies):
        for half in (0, 1):
            below = place[body] + course[body] % 2 - 1 + half
            if 0 <= below < across:
                support = (course[body] - 1) * across + below
                touches += [(body, support, (half - end) / 2) for end in (0, 1)]
    J = sparse.lil_matrix((2 * len(touches), 3 * bodies))
    for k, (body, support, end) in enumerate(touches):
        point = centres[body] + [end * length, -height / 2]
        for stone, sign in ((body, 1), (support, -1))[: 1 + (support >= 0)]:
            x, y = point - centres[stone]
            edges = [[slope, 1, x - y * slope] for slope in (-friction, friction)]
            J[2 * k : 2 * k + 2, 3 * stone : 3 * stone + 3] = sign * np.array(edges)
    J, mass = J.tocsr(), random.lognormal(np.log(35), 0.5, bodies)
    inertia = np.outer(mass, [1, 1, (length**2 + height**2) / 12]).ravel()
    velocity = random.normal(0, 0.005, (bodies, 3)) + step * np.array([3, -9.81, 0])
    gaps = random.exponential(1e-4, len(touches)) * (random.uniform(size=len(touches)) < 0.1)

    model, approach = Model(), J @ velocity.ravel() + gaps.repeat(2) / step
    model.variables(J.shape[0], 0, P=J @ sparse.diags(1 / inertia) @ J.T, q=approach)
    return model


def fir(random: Generator, large: bool) -> Model:
    """A linear-phase low-pass filter of least squared error, with its peak ripple limited."""
    n = 250 if large else 32
    # A window design meets these limits across a transition band of this width.
    edge, transition = random.uniform(0.2, 0.5) * np.pi, 4.2 * np.pi / n
    passed, stopped = np.linspace(0, edge, 3 * n), np.linspace(edge + transition, np.pi, 5 * n)
    response = np.cos(np.outer(np.r_[passed, stopped], np.arange(n)))
    wanted = np.r_[np.ones(3 * n), np.zeros(5 * n)]
    weight, ripple = np.where(wanted, 1, 1000), np.where(wanted, 1.5e-3, 1e-3)

    model, weighted = Model(), response.T * weight
    taps = model.variables(n, P=weighted @ response, q=-weighted @ wanted)
    model.require({taps: response}, wanted - ripple, wanted + ripple)
    return model


def racing(random: Generator, large: bool) -> Model:
    """Offsets in metres from a circuit's centre line that give the least squared curvature."""
    n = 3000 if large else 200
    angle, waves = 2 * np.pi * np.arange(n) / n, np.arange(2, 12)
    phases = np.outer(angle, waves) + random.uniform(0, 2 * np.pi, len(waves))
    centre = 600 * np.exp(np.cos(phases) @ (random.uniform(0.1, 0.4, len(waves)) / waves))
    centre = centre * np.exp(1j * angle)
    chords = np.roll(centre, -1) - centre
    ahead, behind = abs(chords), np.roll(abs(chords), 1)
    spacing = (ahead + behind) / 2
    bend = np.angle(chords / np.roll(chords, 1)) / spacing
    forward = sparse.eye(n, k=1) + sparse.eye(n, k=1 - n) - sparse.eye(n)
    second = -sparse.diags(1 / spacing) @ forward.T @ sparse.diags(1 / ahead) @ forward
    change = second + sparse.diags(bend**2)
    room, weighted = 5 + np.sin(3 * angle + random.uniform(0, 6)), change.T @ sparse.diags(spacing)

    model = Model()
    offset = model.variables(n, -room, room, P=weighted @ change, q=weighted @ bend)
    # The centre line meets the steering limit, so the problem is feasible.
    limit = max(0.12, abs(bend).max())
    model.require({offset: change}, -limit - bend, limit - bend)
    return model


def production(random: Generator, large: bool) -> Model:
    """A weekly plan in units, hours and dollars. Only overtime and changes of rate cost squares."""
    products, weeks, lines = (40, 52, 5) if large else (4, 12, 2)
    n, season = products * weeks, 2 * np.pi * np.arange(weeks) / weeks
    volume, price = random.lognormal(6, 1.2, products), random.lognormal(3, 1, products)
    demand = volume[:, None] * (1 + 0.5 * np.sin(season + random.uniform(0, 2, (products, 1))))
    demand = (demand * random.gamma(8, 1 / 8, demand.shape)).round()
    demand *= random.uniform(size=demand.shape) < 0.85
    hours = np.zeros((lines, products))
    for line in (np.arange(products) % lines, random.integers(lines, size=products)):
        hours[line, np.arange(products)] = random.uniform(0.02, 0.3, products).round(2)
    capacity = (0.9 * hours @ demand.mean(axis=1)).round().repeat(weeks)
    growth = sparse.kron(sparse.eye(products), sparse.eye(weeks) - sparse.eye(weeks, k=-1), "csr")
    first, value = np.tile(np.arange(weeks) == 0, products), price.repeat(weeks)
    usual = volume.round().repeat(weeks)

    model = Model()
    made = model.variables(n, 0, q=0.6 * value)
    stock, backlog = (model.variables(n, 0, q=rate * value) for rate in (0.005, 0.1))
    lost = model.variables(n, 0, demand.ravel(), q=1.5 * value)
    change = model.variables(n, P=0.1 * value / usual)
    overtime = model.variables(lines * weeks, 0, 0.25 * capacity, P=100 / capacity, q=15)
    model.equate({made: 1, lost: 1, stock: -growth, backlog: growth}, demand.ravel())
    model.equate({made: growth, change: -1}, first * usual)
    model.equate({backlog: sparse.eye(n, format="csr")[weeks - 1 :: weeks]})
    model.require({made: sparse.kron(hours, sparse.eye(weeks)), overtime: -1}, high=capacity)
    model.require({stock: sparse.hstack([sparse.eye(weeks)] * products)}, high=1.5 * volume.sum())
    return model


GENERATORS: list[Callable[[Generator, bool], Model]] = [
    radiotherapy,
    contact,
    fir,
    racing,
    production,
    calibration,
    unmixing,
    frontier,
    metabolism,
    horizon,
]


def problems(seed: int = 0, only: str = "") -> Iterator[Problem]:
    """Those whose names, such as `fir-small`, match a regular expression."""
    for generator in GENERATORS:
        for size in ("small", "large"):
            if search(only, name := f"{generator.__name__}-{size}"):
                yield generator(np.random.default_rng(seed), size == "large").problem(name)
