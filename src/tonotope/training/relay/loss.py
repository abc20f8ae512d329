"""What `relay-K` is trained to do: lower its own encoder's cost, and forget what a receiver has missed.

The search has no gradient, and an encoder makes up for the errors of earlier steps. So each of a sender's steps is
learnt by itself, from the features and codewords that it really had. Nobody makes up for a receiver's errors, so its
distance from the sender is learnt through time.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from tonotope.codecs.relay import network
from tonotope.codecs.relay.predictor import EMPTY_CODEWORD
from tonotope.training.networks import Parameters, sigmoid
from tonotope.training.relay import twin
from tonotope.training.relay.harm import Harm
from tonotope.training.relay.links import Setup, Tape
from tonotope.training.relay.openings import LEVEL_S
from tonotope.training.relay.settings import RelaySettings

# In the predictor's unit, the fourth root of an envelope
_HARM, _RECOVERED, _SELECTION_WIDTH = 0.25, 0.0007, 0.02
# Before this, an error counts by its size alone.
_GRACE_S = 0.03
_MOST_OVER_MEDIAN = 5


class Receivers(NamedTuple):
    state: twin.State
    powers: Array  # (2, links, SLOTS): running means of what the sender's and the receiver's estimates stimulate


def new_receivers(setup: Setup) -> Receivers:
    return Receivers(twin.newcomer(setup), jnp.zeros((2, *setup.is_band.shape)))


def relay_loss(
    parameters: Parameters, settings: RelaySettings, receivers: Receivers | None, setup: Setup, tape: Tape,
    harm: Harm | None,
) -> tuple[Array, tuple[Receivers | None, dict[str, Array]]]:  # fmt: skip
    """Also gives the receivers after these steps, and the loss's terms."""
    layers, vectors = _clip_gradients_by_link(
        (network.specialise(parameters, setup.traits, jnp), twin.look_up(parameters["table"], setup, tape.codewords))
    )
    sent = twin.decode(layers, setup, tape.features, tape.earlier_estimate, vectors)
    terms = {"coding": _coding(settings, sent, setup, tape)}
    if receivers is None or harm is None:
        return terms["coding"], (None, terms)
    state, received = receive(layers, vectors, sent, receivers.state, setup, tape, harm)
    powers, terms["lossy"] = _level_error(receivers.powers, received, setup, tape, harm)
    terms["lag"] = _lag(settings, received, setup, tape, harm)
    total = terms["coding"] + settings.lossy_weight * terms["lossy"] + settings.recovery_weight * terms["lag"]
    return total, (Receivers(state, powers), terms)


def receive(
    layers: twin.Layers, vectors: twin.Vectors, sent: twin.Step, state: twin.State, setup: Setup, tape: Tape,
    harm: Harm,
) -> tuple[twin.State, Array]:  # fmt: skip
    """The receivers' estimates. Other weights would leave the sender's as they are, so only the difference may move."""
    drifts = (twin.estimate_of(setup, sent, tape.codewords[..., 0]), sent.innovation, sent.unit_innovation)
    is_heard = (harm.first_codewords == tape.codewords[..., 0])[..., None]
    drifts = jax.tree.map(lambda values: is_heard * (values - stop_gradient(values)), drifts)

    def step(state: twin.State, row: Any) -> tuple[twin.State, Array]:
        vectors, first_codewords, drifts = row
        own = twin.decode(layers, setup, state.features[:, :, None], state.estimate[:, None], vectors)
        values = (twin.estimate_of(setup, own, first_codewords), own.innovation, own.unit_innovation)
        estimate, innovation, unit = ((value - drift)[:, 0] for value, drift in zip(values, drifts, strict=True))
        return twin.take(setup, state, estimate, innovation, unit, first_codewords[:, 0]), estimate

    state = jax.tree.map(lambda new, old: jnp.where(harm.joins, new.T, old.T).T, twin.newcomer(setup), state)
    rows = (jax.tree.map(lambda part: part * is_heard[..., None], vectors), harm.first_codewords, drifts)
    state, estimates = jax.lax.scan(step, state, jax.tree.map(lambda part: part.swapaxes(0, 1)[:, :, None], rows))
    return state, estimates.swapaxes(0, 1)


def _coding(settings: RelaySettings, sent: twin.Step, setup: Setup, tape: Tape) -> Array:
    # The clip holds the value, but its gradient would leave a mean that has strayed out there.
    mean = sent.mean + stop_gradient(twin.clip_mean(setup, sent.mean) - sent.mean)
    estimate, counts = mean + sent.innovation, setup.is_band[:, None] * (tape.codewords[..., :1] != EMPTY_CODEWORD)

    def cost(values: Array) -> Array:
        """For each link, over the cells that count."""
        errors = values - tape.target
        squared = jnp.square(errors) * jnp.where(errors > 0, tape.over_weight, tape.under_weight)
        side = jnp.tanh((values - tape.border) / settings.border_width)
        wrongness = 0.5 * (jnp.abs(tape.price) + tape.price * side)
        return jnp.sum((squared + wrongness) * counts, (1, 2)) / (jnp.sum(counts, (1, 2)) + 1)

    # Squared error alone would make the envelopes too smooth, so their fluctuation is matched as well.
    expected, is_on = stop_gradient(mean), tape.target > tape.border
    unknown = jnp.minimum(stop_gradient(estimate), tape.border)
    weights = counts * (is_on | (estimate > tape.border)) * tape.over_weight
    coded, wanted = (
        jnp.sqrt((weights * jnp.square(values - expected)).sum(1) + 1e-4)
        for values in (estimate, jnp.where(is_on, tape.target, unknown))
    )
    dullness = jnp.square(coded - wanted).sum(1) / (counts.sum((1, 2)) + 1)
    # By the logarithm, so that all maps and rates count alike
    losses = jnp.log(cost(estimate) + settings.liveliness_weight * dullness + settings.negligible_cost)
    return jnp.mean(counts.max(2).mean(1) * (losses + settings.mean_weight * jnp.log(cost(mean) + 0.02)))


def _level_error(before: Array, received: Array, setup: Setup, tape: Tape, harm: Harm) -> tuple[Array, Array]:
    """On the lossy links: how far the receiver's band levels lie from the sender's, against how much they swing."""
    kept, steps = jnp.exp(-2 * setup.step_s / LEVEL_S)[..., None], jnp.arange(received.shape[1])
    ages = steps[:, None] - steps
    memory = (1 - kept) * kept ** jnp.abs(ages) * (ages >= 0)

    def powers(estimates: Array, before: Array) -> Array:
        is_on = sigmoid((estimates - twin.border_of(setup, estimates)) / _SELECTION_WIDTH)
        stimulated = is_on * jnp.minimum(estimates, setup.saturation[:, None]) ** 8
        return memory @ stimulated + kept ** (steps[:, None] + 1) * (before * ~harm.joins[:, None])[:, None]

    both = jnp.stack([powers(jnp.asarray(tape.estimate), before[0]), powers(received, before[1])])
    errors = setup.sensitivities * jnp.square(jnp.diff(jnp.sqrt(both + 0.01), axis=0)[0]).mean(1)
    # Cap the error, since a band that is this far off is lost anyway.
    by_link = 4 * jnp.log1p(errors / 4).sum(1) / setup.is_band.sum(1)
    return both[:, :, -1], by_link.mean(where=harm.is_lossy)


def _lag(settings: RelaySettings, received: Array, setup: Setup, tape: Tape, harm: Harm) -> Array:
    """A receiver's distance from its sender, counted only if it recovers too slowly, as quick recovery costs bits."""
    apart = jnp.square(received - tape.estimate).mean(2, where=setup.is_band[:, None] > 0)
    allowed = _HARM * jnp.exp(-harm.unharmed_s / settings.recovery_s) + _RECOVERED
    lag = jax.nn.relu(jnp.log(apart / jnp.square(allowed) + 1e-6)) * (harm.unharmed_s > _GRACE_S)
    return (lag + 0.1 * jnp.square(lag)).mean()


@jax.custom_vjp
def _clip_gradients_by_link(tree: Any) -> Any:
    """A few receivers' gradients explode, and would drown all others'."""
    return tree


def _clipped(_: None, slopes: Any) -> tuple[Any]:
    norms = jnp.sqrt(sum(jnp.square(part).reshape(len(part), -1).sum(1) for part in jax.tree.leaves(slopes)))
    norms = jnp.nan_to_num(norms, nan=jnp.inf)
    factors = jnp.minimum(1, _MOST_OVER_MEDIAN * (jnp.median(norms) + 1e-6) / (norms + 1e-12))
    return (jax.tree.map(lambda part: jnp.nan_to_num(part.T * factors).T, slopes),)


_clip_gradients_by_link.defvjp(lambda tree: (tree, None), _clipped)
