"""The applications that fit something to measurements."""

import numpy as np
from harness import Array
from modelling import Model
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import sparse


def calibration(random: Generator, large: bool) -> Model:
    """Survey weights, in persons, near the design's that meet census totals and income in dollars.

    Every margin sums to the population, so the equalities are dependent.
    """
    n, levels = (8000, (2, 16, 50, 6, 40)) if large else (300, (2, 5, 6))
    design = random.lognormal(7, 0.6, 20)[random.integers(20, size=n)]
    income, margins, bias = random.lognormal(10.5, 0.9, n).round(), [], np.zeros(n)
    for count in levels:
        group = random.choice(count, n, p=random.dirichlet(np.full(count, 3)))
        margins.append(sparse.eye(count, format="csc")[:, group])
        bias += random.normal(0, 0.3, count)[group]
    totals = sparse.vstack([*margins, sparse.csr_matrix(income)])
    # Whole numbers keep the dependent totals exactly consistent.
    true = (design * np.exp(bias + 0.1 * np.log(income / 36_000)).clip(0.55, 1.9)).round()

    model = Model()
    weights = model.variables(n, design / 2, 2 * design, P=1 / design, q=-1)
    model.equate({weights: totals}, totals @ true)
    return model


def spectra(random: Generator, bands: int, n: int) -> Array:
    """Reflectances from 0.4 to 2.5 µm, a column each, in families of near duplicates."""
    microns, families = np.linspace(0.4, 2.5, bands)[:, None], max(n // 10, 1)
    family = random.integers(families, size=n)

    def trait(low: float, high: float, spread: float) -> Array:
        return np.array(random.uniform(low, high, families)[family] * random.normal(1, spread, n))

    library = trait(0.2, 0.7, 0.1) * microns ** trait(-0.3, 0.3, 0.1)
    for _ in range(5):
        distance = (microns - trait(0.4, 2.5, 0.005)) / trait(0.02, 0.2, 0.1)
        library *= 1 - trait(0, 0.5, 0.1) * np.exp(-(distance**2))
    return np.array(library)


def pixel(random: Generator, library: Array) -> Array:
    """A mixture of six spectra, with noise that no mixture explains."""
    bands, n = library.shape
    mixture = library[:, random.choice(n, 6, replace=False)] @ random.dirichlet(np.ones(6))
    return np.array(mixture + random.normal(0, 0.005, bands))


def unmixing(random: Generator, large: bool) -> Model:
    """A pixel's abundances, from a library with more spectra than the sensor has bands."""
    bands, n = (224, 1200) if large else (50, 80)
    library, model = spectra(random, bands, n), Model()
    shares = model.variables(n, 0, P=library.T @ library, q=-library.T @ pixel(random, library))
    model.equate({shares: np.ones((1, n))}, 1)
    return model


def frontier(random: Generator, large: bool) -> Model:
    """A concave, rising production function by least squares, with a plane for every firm.

    The inputs are staff, capital in thousands and energy in MWh. Most planes are not unique.
    """
    firms = 90 if large else 20
    inputs = random.lognormal([4, 8, 6], 0.4, (firms, 3)) * random.lognormal(0, 0.5, (firms, 1))
    output = 30 * (inputs ** [0.4, 0.3, 0.15]).prod(axis=1) * random.lognormal(0, 0.15, firms)
    each = sparse.eye(firms, format="csr")
    own, other = np.nonzero(1 - np.eye(firms))

    def slopes_at(planes: NDArray[np.intp], points: Array) -> sparse.csr_matrix:
        columns = (3 * planes[:, None] + np.arange(3)).ravel()
        entries = points.ravel(), (np.arange(len(planes)).repeat(3), columns)
        return sparse.csr_matrix(entries, (len(planes), 3 * firms))

    model, fitted = Model(), slopes_at(np.arange(firms), inputs)
    level, slope = model.variables(firms), model.variables(3 * firms, 0)
    residual = model.variables(firms, P=2)
    model.equate({level: 1, slope: fitted, residual: 1}, output)
    rise = fitted[own] - slopes_at(other, inputs[own])
    model.require({level: each[own] - each[other], slope: rise}, high=0)
    return model


def metabolism(random: Generator, large: bool) -> Model:
    """MOMA: the fluxes in mmol/gDW/h after a knockout that are nearest to the wild type's.

    Cofactors come in pairs, whose rows are dense and dependent. Dead ends block some reactions.
    """
    species, n, pairs = (2500, 4000, 8) if large else (60, 95, 3)
    S, reactions = np.zeros((species + 2 * pairs, n)), np.arange(n)
    # A tree of pathways makes each metabolite, and the other reactions link or export them.
    made = np.r_[np.arange(species), random.integers(1, species, n - species)]
    near = np.maximum(made - random.geometric(0.4, n), 0)
    used = np.where(random.uniform(size=n) < 0.15, random.integers(np.maximum(made, 1)), near)
    S[used[1:], reactions[1:]] = -1
    export = (reactions >= species) & (random.uniform(size=n) < 0.2)
    S[made[~export], reactions[~export]] = random.choice([1, 2], (~export).sum(), p=[0.95, 0.05])
    coupled = reactions[1:][random.uniform(size=n - 1) < 0.4]
    pair = species + 2 * (random.geometric(0.4, len(coupled)) % pairs)
    S[pair, coupled] = random.choice([-1, 1], len(coupled))
    # The last reactions regenerate the cofactors and make biomass.
    S[:, -pairs - 1 :] = 0
    S[species + 2 * np.arange(pairs), n - pairs - 1 + np.arange(pairs)] = 1
    S[species + 1 :: 2] = -S[species::2]
    precursors = random.choice(np.arange(1, species), min(species // 4, 70), replace=False)
    S[precursors, -1] = -random.lognormal(-3, 2, len(precursors))

    # The wild type grows by the tree alone, on an uptake of 10.
    wild = np.r_[np.zeros(n - 1), 1]
    for j in range(species - 1, -1, -1):
        wild[j] = -(S[j] @ wild) / S[j, j]
    wild[-pairs - 1 : -1] = -S[species::2] @ wild
    wild *= 10 / wild[0]
    low, high = np.where(random.uniform(size=n) < 0.35, -1000.0, 0), np.full(n, 1000.0)
    low[-pairs - 1 :], high[0] = [-1000] * pairs + [0], 10
    knocked = random.choice(np.argsort(-wild[:species])[3:15], 2, replace=False)
    low[knocked] = high[knocked] = 0

    model = Model()
    model.equate({model.variables(n, low, high, P=2, q=-2 * wild): S})
    return model


def horizon(random: Generator, large: bool) -> Model:
    """Moving-horizon estimation of a heated wall in kelvin, with Huber's loss on faulty sensors."""
    steps, cells, sensors = (400, 16, 6) if large else (15, 4, 2)
    conduction = np.eye(cells, k=1) + np.eye(cells, k=-1) - 2 * np.eye(cells)
    A = np.linalg.matrix_power(np.eye(cells) + 0.2 * conduction, 2)
    ambient, heated = 293.15 * (1 - A.sum(axis=1)), np.eye(cells)[:, :: cells // 2]
    sensed = np.eye(cells)[np.linspace(0, cells - 1, sensors).astype(int)]
    heat = random.normal(0, 2, (steps - 1, 2)).clip(0)
    states = [293.15 + random.uniform(0, 20, cells)]
    for each in heat:
        states.append(A @ states[-1] + ambient + heated @ each)
    readings = np.array(states) @ sensed.T + random.normal(0, 0.1, (steps, sensors))
    readings += random.normal(0, 15, readings.shape) * (random.uniform(size=readings.shape) < 0.05)

    model, first = Model(), sparse.eye(cells, steps * cells)
    state = model.variables(steps * cells, 273.15, 400)
    arrival, source = model.variables(cells, P=1 / 4), model.variables(heat.size, 0, P=1 / 4)
    # Huber's loss is the least of a square plus an absolute value, here with its knee at 1.345σ.
    noise = model.variables(readings.size, P=100)
    above, below = (model.variables(readings.size, 0, q=13.45) for _ in range(2))
    model.equate({state: first, arrival: -1}, states[0] + random.normal(0, 2, cells))
    now, following = sparse.eye(steps - 1, steps), sparse.eye(steps - 1, steps, k=1)
    motion = sparse.kron(following, np.eye(cells)) - sparse.kron(now, A)
    heating = sparse.kron(sparse.eye(steps - 1), heated)
    model.equate({state: motion, source: -heating}, np.tile(ambient, steps - 1))
    measured = sparse.kron(sparse.eye(steps), sensed)
    model.equate({state: measured, noise: 1, above: 1, below: -1}, readings.round(2).ravel())
    return model
