"""What `relay-K` is trained to do: lower its own encoder's cost, and forget what a decoder has missed."""

import jax
import jax.numpy as jnp
from jax import Array

from tonotope.codecs.relay import network, predictor
from tonotope.codecs.relay.layout import COMMON_ROW, GAIN_ROW, MOST_STAGES, SLOTS
from tonotope.training.networks import Parameters
from tonotope.training.relay.links import IMPAIRED, LINKS, SHALLOW_STAGES, Setup, Tape
from tonotope.training.relay.settings import RelaySettings

# In drives
_HARM, _RECOVERED = 0.25, 0.0007


def decoder_step(parameters: Parameters, setup: Setup, tape: Tape, deep: range) -> tuple[Array, Array]:
    """Each step's mean, and its estimate before clipping: the twin of the predictor's kernel."""
    values = features = jnp.asarray(tape.features)
    for index, (weights, biases) in enumerate(network.specialise(parameters, setup.traits, jnp)):
        inputs = (jax.nn.relu(values) if index else values).reshape(*values.shape[:2], -1)
        values = (weights @ inputs).reshape(*weights.shape[:2], *features.shape[2:]) + biases[:, :, None]
    change = values[:, network.OFFSET_HEAD] + (values[:, : network.TAPS] * features[:, : network.TAPS]).sum(1)
    base, saturation = setup.limits[:, :1, None], setup.limits[:, 1:, None]
    mean = jnp.add(tape.earlier_estimate, predictor.TAP_GAIN * change)
    # The clip holds the value, but its gradient would leave a mean that has strayed out there.
    mean += jax.lax.stop_gradient(jnp.clip(mean, base - predictor.ROOM_UNDER, saturation + predictor.ROOM_ABOVE) - mean)
    scale = predictor.UNIT_SCALE * predictor.growth(jnp.clip(values[:, network.SCALE_HEAD], -5, 2.5))
    decay = predictor.UNIT_DECAY * predictor.growth(jnp.clip(0.5 * values[:, network.DECAY_HEAD], -1.5, 0.4))
    common = predictor.UNIT_SCALE * jnp.clip(values[:, network.COMMON_HEAD], -10, 10)

    table, words = parameters["table"].T, jnp.maximum(tape.words, 0) + setup.first_words[:, None]
    gain = table[words[..., :1], GAIN_ROW]

    def stages(rows: slice, numbers: range) -> Array:
        entries = table[words[rows, :, numbers.start : numbers.stop].swapaxes(1, 2)]
        codewords = entries[..., :SLOTS] @ jax.nn.one_hot(
            setup.table_rows[rows, numbers.start : numbers.stop], SLOTS, axis=2
        )
        summed = jnp.zeros(())
        for index, stage in reversed(list(enumerate(numbers))):
            term = scale[rows] * codewords[:, index] + common[rows] * entries[:, index, :, COMMON_ROW, None]
            is_used = (stage < setup.stage_count[rows])[:, None, None]
            summed = summed * decay[rows] + is_used * (gain[rows] * term if stage else term)
        return summed * decay[rows] ** numbers.start if numbers.start else summed

    innovation = stages(slice(None), range(SHALLOW_STAGES))
    for rows in (slice(deep.start, deep.stop), slice(LINKS + deep.start, LINKS + min(deep.stop, IMPAIRED))):
        if rows.start < rows.stop:
            innovation = innovation.at[rows].add(stages(rows, range(SHALLOW_STAGES, MOST_STAGES)))
    return mean, mean + innovation * (tape.words[..., :1] > predictor.EMPTY_WORD)


def relay_loss(
    settings: RelaySettings, deep: range, parameters: Parameters, setup: Setup, tape: Tape, unharmed_s: Array
) -> Array:
    mean, estimate = decoder_step(parameters, setup, tape, deep)
    counts = setup.is_band[:, None] * (tape.words[..., :1] != predictor.EMPTY_WORD)

    def cost(values: Array) -> Array:
        """For each row, over the cells that count."""
        errors = values - tape.target
        squared = jnp.square(errors) * jnp.where(errors > 0, tape.over_weight, tape.under_weight)
        side = jnp.tanh((values - tape.border) / settings.border_width)
        wrongness = 0.5 * (jnp.abs(tape.price) + tape.price * side)
        return jnp.sum((squared + wrongness) * counts, (1, 2)) / (jnp.sum(counts, (1, 2)) + 1)

    # The least squared error would make envelopes smoother than any sound's, so their liveliness is held too.
    expected, is_on = jax.lax.stop_gradient(mean), tape.target > tape.border
    unknown = jnp.minimum(jax.lax.stop_gradient(estimate), tape.border)
    weights = counts * (is_on | (estimate > tape.border)) * tape.over_weight
    coded, wanted = (
        jnp.sqrt((weights * jnp.square(values - expected)).sum(1) + 1e-4)
        for values in (estimate, jnp.where(is_on, tape.target, unknown))
    )
    dullness = jnp.square(coded - wanted).sum(1) / (counts.sum((1, 2)) + 1)
    coded_cost = cost(estimate) + settings.liveliness_weight * dullness

    # By the logarithm, so that all maps and rates count alike
    shares = counts.max(2).mean(1)
    losses = shares * (
        jnp.log(coded_cost + settings.negligible_cost) + settings.mean_weight * jnp.log(cost(mean) + 0.02)
    )
    # The logarithm of the distance from the sender falls by as much in a step as the decoder forgets.
    # Forgetting costs bits, so it counts only while it is behind time.
    floor = setup.limits[LINKS:, :1, None] - predictor.ROOM_UNDER
    inside = tape.senders_estimate[LINKS:] > floor + 0.01
    # A band that the sender holds at the floor must not drift up in the decoder.
    risen = jax.nn.relu(estimate[LINKS:] - floor) if deep.start < IMPAIRED else 0
    apart = jnp.square(jnp.where(inside, estimate[LINKS:] - estimate[:IMPAIRED], risen)) * counts[LINKS:]
    allowed = _HARM * jnp.exp(-unharmed_s / settings.recovery_s) + _RECOVERED
    lag = jax.nn.relu(jnp.log(apart.mean(2) / jnp.square(allowed) + 1e-6)).mean()
    impaired = settings.impaired_weight * losses[LINKS:].sum() / IMPAIRED
    return jnp.asarray(losses[:LINKS].mean() + impaired + settings.recovery_weight * lag)
