"""A genetic algorithm: the fitter are likelier to be parents, and the fittest always survive."""

from collections.abc import Callable

import numpy as np

from orebody.core.progress import stop_if_cancelled
from orebody.models.goal import Array

_TOURNAMENT, _SURVIVORS = 3, 2


def evolve(
    population: Array,
    losses_of: Callable[[Array], Array],
    mutate: Callable[[Array], Array],
    random: np.random.Generator,
    generations: int,
    patience: int,
) -> tuple[Array, Array]:
    """The best individual, and each generation's least loss. Individuals run down, genes across."""
    size, genes = population.shape[:2]
    losses, history = losses_of(population), []
    for _ in range(generations):
        stop_if_cancelled()
        history.append(losses.min())
        if len(history) > patience and history[-1] >= history[-1 - patience]:
            break
        rivals = random.integers(size, size=(2, size - _SURVIVORS, _TOURNAMENT))
        winners = np.take_along_axis(rivals, losses[rivals].argmin(axis=2)[..., None], 2)[..., 0]
        children, fathers = population[winners]
        from_father = random.random((len(children), genes)) < 0.5
        children[from_father] = fathers[from_father]
        children, fittest = mutate(children), losses.argsort(kind="stable")[:_SURVIVORS]
        population = np.concatenate([population[fittest], children])
        losses = np.concatenate([losses[fittest], losses_of(children)])
    return population[losses.argmin()], np.array(history)
