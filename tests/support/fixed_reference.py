"""A slow `fixed-K` decoder that follows docs/fixed-specification.md, and reads only the files of `--test-vectors`."""

import json
import math
from collections import deque, namedtuple
from fractions import Fraction

import numpy as np

Mode = namedtuple("Mode", "group_size features most_class_bits shape_bits shortest")
MODES = {
    1: Mode(4, 24, 4, 7, 16),
    2: Mode(1, 32, 6, 6, 36),
    3: Mode(1, 32, 6, 7, 57),
    4: Mode(1, 32, 6, 7, 63),
}
GATED = [0, 1, 3, 4, 5, 7, 12]
CEILINGS = [round(2 ** (code / 8 + 1)) for code in range(128)]

# `mean` and `shape` are indexed by knot and band, and are None in an empty block.
Block = namedtuple("Block", "marked_empty mean shape strength_code renews", defaults=(None, None, None, False))


def read_csv(path):
    return np.loadtxt(path, delimiter=",", dtype=np.int64, ndmin=2)


def ceil_div(a, b):
    return -(-a // b)


def rounded(a, bits):
    return (a + (1 << (bits - 1))) >> bits


def within(a, low, high):
    return np.minimum(np.maximum(a, low), high)


def limit(a):
    return within(a, -1023, 1023)


def follow(mean, value, rate):
    return mean + rounded(rate * (value - mean), 8)


def compressed(v):
    return np.minimum(np.minimum(v, (v >> 2) + 120), np.minimum((v >> 4) + 270, (v >> 6) + 420)) - 320


def total_strength(frames):
    return int(np.maximum(frames, 0).sum())


def check_bytes(key, number, payload):
    crc = key
    for byte in payload:
        crc ^= byte << 16
        for _ in range(8):
            crc *= 2
            if crc >= 1 << 24:
                crc ^= 0x100065B
    scrambled = number % (4095 * 4096)
    for _ in range(3):
        scrambled = scrambled * 0x9E3779 % (1 << 24)
        scrambled ^= scrambled >> 12
    return (crc ^ scrambled).to_bytes(3, "big")


class Bits:
    """A number of `left` bits, which is read from its most significant end."""

    def __init__(self, value, left):
        self.value = value
        self.left = left

    def take(self, count):
        self.left -= count
        return (self.value >> self.left) & ((1 << count) - 1)


class Layout:
    """The constants and tables of a link, and all that follows from them."""

    def __init__(self, link, folder):
        self.bands = link["bands"]
        self.maxima = link["maxima"]
        self.base_level = link["base_level"]
        self.magnitudes = read_csv(folder / "magnitudes.csv")[:, 0]
        self.saturation_level = self.base_level + len(self.magnitudes) - 1
        self.below = np.maximum(np.arange(self.bands) - 1, 0)
        self.above = np.minimum(np.arange(self.bands) + 1, self.bands - 1)
        self._choose_blocks(link["hop_samples"], link["kbps"], link["packet_frames"])
        self._read_tables(link, folder.parent / "tables" / str(self.knots))

        self.quick = min(256, 512 * self.block_samples // (128 + self.block_samples))
        self.slow = min(256, 512 * self.block_samples // (384 + self.block_samples))
        first_lag = max(2, ceil_div(40 * self.knots, self.block_samples))
        last_lag = min(16, 224 * self.knots // self.block_samples)
        self.lags = np.arange(first_lag, last_lag + 1)

    def _choose_blocks(self, hop_samples, kbps, packet_frames):
        def bits(n):
            return n * ((kbps * hop_samples + 3) // 16)

        def knots(n):
            return min(n, 4, ceil_div(n * hop_samples, 18))

        def haste(n):
            return ceil_div(MODES[knots(n)].shortest * self.bands, 22 * n * hop_samples)

        def fits(n):
            short_enough = n * hop_samples <= (96 if n <= 4 else 72)
            return packet_frames % n == 0 and short_enough and haste(n) == 1

        def merit(n):
            return Fraction(min(bits(n), 6 * ceil_div(self.bands, MODES[knots(n)].group_size)), n), n

        self.block_frames = frames = max(filter(fits, range(1, 15)), key=merit, default=1)
        self.knots = knots(frames)
        self.mode = mode = MODES[self.knots]
        self.step_frames = haste(frames)
        self.hop = self.step_frames * hop_samples
        self.block_samples = frames * self.hop
        self.knot_frames = [ceil_div((k + 1) * frames, self.knots) - 1 for k in range(self.knots)]

        self.groups = ceil_div(self.bands, mode.group_size)
        self.stride = 3 * self.groups // 8
        while math.gcd(self.stride, self.groups) != 1:
            self.stride += 1

        allowed = bits(frames * self.step_frames) - (self.step_frames - 1)
        self.class_bits = min(max(allowed // 3, 3), mode.most_class_bits)
        longest_header = self.class_bits + 7 + (frames + self.class_bits if frames > 1 else 0)
        self.block_bits = max(min(allowed, self.class_bits + mode.shape_bits * self.groups), longest_header)

    def _read_tables(self, link, folder):
        group_size = self.mode.group_size
        traits = np.array(link["traits"], dtype=np.int64)
        self.group_kinds = link["kinds"][::group_size]
        self.means = read_csv(folder / "means.csv").reshape(-1, self.knots, 22)[:, :, link["slots"]]
        self.scales = read_csv(folder / "scales.csv")[:, link["slots"]]
        self.shapes = read_csv(folder / "shapes.csv").reshape(5, -1, group_size, self.knots)
        self.hidden = read_csv(folder / "hidden.csv")
        self.hidden_bias = read_csv(folder / "hidden_traits.csv") @ traits.T
        self.heads = read_csv(folder / "heads.csv")
        self.head_bias = read_csv(folder / "head_traits.csv") @ traits.T
        self.taps = read_csv(folder / "taps.csv")

    def in_range(self, level):
        return within(level, self.base_level - 600, self.saturation_level + 500)

    def nearby(self, v):
        return (v.take(self.below, axis=-1) + v.take(self.above, axis=-1)) >> 1


def parse_block(layout, bits):
    marked_empty = [False] * layout.block_frames
    block_class = bits.take(layout.class_bits)
    has_marks = block_class == 1 and layout.block_frames > 1
    if has_marks:
        marked_empty = [bits.take(1) == 1 for _ in range(layout.block_frames)]
        block_class = bits.take(layout.class_bits)
    if block_class == 0:
        return Block([True] * layout.block_frames)

    strength_code = bits.take(7) if has_marks or block_class % 4 == 3 else None
    by_group = layout.shapes[layout.group_kinds, shape_indices(layout, bits)]
    entries = by_group.reshape(-1, layout.knots)[: layout.bands].T
    shape = within(rounded(layout.scales[block_class] * entries, 8), -4095, 4095)
    return Block(marked_empty, layout.means[block_class], shape, strength_code, renews=block_class % 8 == 7)


def shape_indices(layout, bits):
    groups, shape_bits = layout.groups, layout.mode.shape_bits
    trellis_bits = bits.left
    first = min(trellis_bits, shape_bits + 1)
    width = shape_bits + 2
    indices = [0] * groups
    window = used = 0
    for place in range(groups):
        count = (first if place == 0 else first + (trellis_bits - first) * place // (groups - 1)) - used
        used += count
        window = (window >> count) + (bits.take(count) << (width - count))
        top = window >> shape_bits
        indices[place * layout.stride % groups] = (window + 11 * place + 37 * top + 8 * top**2) % (1 << shape_bits)
    return indices


class Predictor:
    """Making a new one is the specification's restart."""

    def __init__(self, layout, doubt):
        zeros = np.zeros(layout.bands, dtype=np.int64)
        self.layout = layout
        self.doubt = doubt
        self.energy = 0  # correlation[0]
        self.correlation = np.zeros(len(layout.lags), dtype=np.int64)
        self.slope = np.zeros((20, layout.bands), dtype=np.int64)
        self.last = self.quick_level = self.slow_level = zeros + layout.base_level - 60
        self.innovation = self.last_strain = self.drift = self.presence = zeros
        self.quick_surprise = self.slow_surprise = self.restlessness = self.strain = zeros
        self._find_border()
        self._predict()

    def take(self, block, lost):
        """Returns the levels of the knot before the block and of the block's own knots."""
        layout = self.layout
        quick, slow, per_knot = layout.quick, layout.slow, 256 // layout.knots

        change = rounded(self.scale * block.shape + 16 * self.common * block.mean, 12)
        levels = np.concatenate([[self.last], layout.in_range(self.prediction + change)])
        innovations = limit(change)
        slopes = limit(levels[1:] - levels[:-1])
        self.innovation = innovations[-1]
        self.slope = np.concatenate([slopes[::-1], self.slope[: -layout.knots]])
        self.last = levels[-1]
        self._find_border()

        mean_level = rounded(per_knot * levels[1:].sum(axis=0), 8)
        self.quick_level = follow(self.quick_level, mean_level, quick)
        self.slow_level = follow(self.slow_level, mean_level, slow)
        self.drift = follow(self.drift, rounded(per_knot * block.shape.sum(axis=0), 8), quick)
        self.presence = follow(self.presence, self.nearness, slow)
        self.last_strain = rounded(per_knot * abs(block.shape).sum(axis=0), 8)

        if lost:
            self.doubt = 320
        else:
            surprise = rounded(per_knot * abs(innovations).sum(axis=0), 4)
            self.quick_surprise = follow(self.quick_surprise, surprise, quick)
            self.slow_surprise = follow(self.slow_surprise, surprise, slow)
            self.restlessness = follow(self.restlessness, rounded(per_knot * abs(slopes).sum(axis=0), 4), slow)
            self.strain = follow(self.strain, self.last_strain, quick)
            size = ((192 if self.doubt == 320 else abs(self.doubt)) * (256 - slow)) >> 8
            self.doubt = -size if self.doubt < 0 else size

        self._predict()
        return levels

    def _find_border(self):
        layout = self.layout
        others = sorted(self.last.tolist(), reverse=True)[layout.maxima :]
        self.border = max([layout.base_level, *others])
        self.nearness = within(self.last - self.border + 128, 4, 256)
        self.inverse_nearness = (1 << 24) // (64 + int(self.nearness.sum()))

    def _overall(self, v):
        return (int(self.nearness @ v) * self.inverse_nearness) >> 24

    def _follow_pitch(self):
        """Updates the correlations, and returns the weights of the lags and the periodicity."""
        knots, lags, slow = self.layout.knots, self.layout.lags, self.layout.slow
        pairs = rounded(self.slope[:knots] * self.nearness, 8) @ self.slope.T
        products = sum(pairs[i, i + lags] for i in range(knots))
        self.energy += ((int(pairs.trace()) - self.energy) * slow) >> 8
        self.correlation += ((products - self.correlation) * slow) >> 8

        unit = (1 << 40) // (max(self.energy, 0) + 1000 * knots)
        fit = np.minimum(256, (np.maximum(self.correlation, 0) * unit) >> 32)
        share = (1 << 30) // (256 + int(fit @ fit))
        return (fit**2 * share) >> 22, (int(fit**2 @ fit) * share) >> 30

    def _pitch_changes(self, weights):
        slope, change, changes = self.slope, 0, []
        for _ in range(self.layout.knots):
            next_slope = rounded(weights @ slope[self.layout.lags - 1], 8)
            slope = np.concatenate([[next_slope], slope])
            change = limit(change + next_slope)
            changes.append(change)
        return np.array(changes)

    def _features(self, pitch_change, pitch_slope, periodicity):
        layout, last, slope = self.layout, self.last, self.slope
        nearby, overall = layout.nearby, self._overall
        middle_change = pitch_change[layout.knots // 2]
        values = [
            slope[0],
            slope[1],
            slope[2],
            limit(last - self.quick_level),
            limit(self.quick_level - self.slow_level),
            self.innovation,
            nearby(slope[0]),
            overall(slope[0]),
            pitch_change[-1],
            pitch_slope,
            limit(self.drift >> 1),
            limit(((last - layout.base_level) >> 2) - 128),
            limit((last - self.border) >> 1),
            limit((nearby(last) - last) >> 1),
            compressed(self.quick_surprise),
            compressed(self.slow_surprise),
            compressed(self.restlessness),
            limit(self.last_strain - 256),
            limit(self.strain - 256),
            2 * self.presence - 256,
            compressed(overall(self.quick_surprise)),
            4 * periodicity - 256,
            self.doubt,
            limit(overall(last - self.quick_level)),
        ]
        if layout.mode.features > len(values):
            values += [
                slope[3],
                nearby(middle_change),
                pitch_change[0],
                middle_change,
                compressed(nearby(self.quick_surprise)),
                limit((self.border - layout.base_level) >> 1),
                overall(self.innovation),
                limit((last[layout.above] - last[layout.below]) >> 2),
            ]
        features = np.empty((len(values), layout.bands), dtype=np.int64)
        for index, value in enumerate(values):
            features[index] = value
        return features

    def _predict(self):
        layout = self.layout
        weights, periodicity = self._follow_pitch()
        pitch_change = self._pitch_changes(weights)
        pitch_slope = rounded(weights @ self.slope[layout.lags], 8)
        features = self._features(pitch_change, pitch_slope, periodicity)

        units = within(rounded(layout.hidden @ features + layout.hidden_bias, 10), 0, 2047)
        head = within(rounded(layout.heads @ units + layout.head_bias, 10), -2047, 2047)
        terms = np.concatenate([features[:11], rounded(head[:7] * features[GATED], 8), head[7:8]])
        by_pitch = head[8] * pitch_change + head[9] * layout.nearby(pitch_change)
        self.prediction = layout.in_range(self.last + rounded(layout.taps @ terms + 4 * by_pitch, 10))
        power = within(head[11:], -1280, 1023)
        self.scale = ((256 + power % 256) << ((power >> 8) + 9)) >> 8
        self.common = head[10]


class Limits:
    """Keeps a bad link from adding stimulation."""

    def __init__(self, layout):
        self.layout = layout
        self.stated_gain = self.stated_left = self.excess = self.since_gap = 0

    def count_concealed(self, frames):
        self.excess += total_strength(frames) * self.layout.hop

    def apply(self, frames, strength_code, gap_frames):
        strength = ceil_div(total_strength(frames), self.layout.block_frames)
        gain = self._keep_to_stated(strength, strength_code)
        gain = self._make_up(strength, gain, gap_frames)
        return np.where(frames == -1, -1, (frames * gain) >> 12)

    def _keep_to_stated(self, strength, code):
        self.stated_left = max(self.stated_left - self.layout.block_samples, 0)
        if code is not None:
            self.stated_gain = 4096 * CEILINGS[max(code - 1, 0)] // strength if strength > CEILINGS[code] else 4096
            self.stated_left = 96
        return self.stated_gain if self.stated_left > 0 else 4096

    def _make_up(self, strength, gain, gap_frames):
        hop, samples = self.layout.hop, self.layout.block_samples
        gap = min(gap_frames, 512 // hop + 1)
        now = strength * gain // 4096
        self.excess = max(self.excess - now * (gap * hop + samples // 16), 0)
        self.since_gap = samples if gap > 0 else min(self.since_gap + samples, 16000)
        if self.since_gap == 16000:
            self.excess = 0
        if now > 0 and self.excess > 640 * now:
            repaid = now if self.since_gap <= 2880 else min(now, math.isqrt(12544 * self.layout.bands))
            self.excess -= repaid * samples
            gain = gain * (4096 * (now - repaid) // now) // 4096
        return gain


class ReferenceDecoder:
    """Decodes the packets of the link in `folder`, which must be given in order from number 0."""

    def __init__(self, folder):
        self.link = json.loads((folder / "link.json").read_text())
        self.layout = layout = Layout(self.link, folder)
        self.mode = layout.knots
        self.limits = Limits(layout)
        self.silence = np.full((layout.block_frames, layout.bands), -1, dtype=np.int64)
        self.latest_output = self.silence[-1]
        self.received_in_a_row = deque(maxlen=128 // layout.hop)
        self.ended_empty = True
        self.gap_frames = 0
        self._restart()

    def packet(self, number, line):
        """Returns the frames of packet `number`, given its line of packets.txt."""
        layout, count = self.layout, self.link["packet_frames"]
        starts = range(number * count, (number + 1) * count, layout.block_frames)
        held = [start % layout.step_frames != 0 for start in starts]
        bits = self._payload(number, line, sum(1 if is_held else layout.block_bits for is_held in held))

        frames = []
        for is_held in held:
            if is_held:
                silenced = bits is not None and bits.take(1) == 1
                frames.append(self.silence[-1] if silenced else self.latest_output)
                continue
            if bits is None:
                output = self._lost_block()
            else:
                codeword = Bits(bits.take(layout.block_bits), layout.block_bits)
                output = self._received_block(parse_block(layout, codeword))
            self.latest_output = output[-1]
            frames.extend(output)
        return [frame.tolist() for frame in frames]

    def _payload(self, number, line, bit_count):
        """Returns the bits of a packet's codewords, or None if they are lost."""
        if line.strip() == "lost":
            return None
        data = bytes.fromhex(line)
        payload, check = data[:-3], data[-3:]
        if len(payload) != ceil_div(bit_count, 8) or check != check_bytes(self.link["key"], number, payload):
            return None
        return Bits(int.from_bytes(payload, "big"), 8 * len(payload))

    def _received_block(self, block):
        if block.shape is None:
            self._restart()
            frames = self.silence
        else:
            frames = self._select(self._interpolate(self._advance(block, lost=False)))
            frames[block.marked_empty] = -1
        output = self.limits.apply(frames, block.strength_code, self.gap_frames)

        if self.gap_frames > 0:
            self.received_in_a_row.clear()
        self.received_in_a_row.extend(output)
        self.gap_frames = 0
        self.ended_empty = block.marked_empty[-1]
        return output

    def _lost_block(self):
        layout = self.layout
        first_frame = self.gap_frames
        self.gap_frames += layout.block_frames
        if self.ended_empty or self.gap_frames * layout.hop >= 512:
            self._restart()
            return self.silence

        zeros = np.zeros((layout.knots, layout.bands), dtype=np.int64)
        self._advance(Block([False] * layout.block_frames, mean=zeros, shape=zeros), lost=True)
        output = np.array([self._concealed(frame) for frame in range(first_frame, self.gap_frames)])
        self.limits.count_concealed(output)
        return output

    def _concealed(self, gap_frame):
        period = 2 * len(self.received_in_a_row)
        turn = gap_frame % period
        age = min(turn, period - 1 - turn)
        source = self.received_in_a_row[-1 - age]
        fade = min(256, 512 - (gap_frame + 1) * self.layout.hop)
        return np.where(source == -1, -1, (source * fade) >> 8)

    def _restart(self):
        self.leader = Predictor(self.layout, doubt=-256)
        self.newcomer = None
        self.warm_up_left = 0

    def _advance(self, block, lost):
        """Gives a block to the predictors, and returns the leader's levels."""
        levels = self.leader.take(block, lost)
        if self.warm_up_left > 0:
            self.newcomer.take(block, lost)
            self.warm_up_left -= 1
            if self.warm_up_left == 0:
                self.leader, self.newcomer = self.newcomer, self.leader
        if block.renews:
            self.newcomer = Predictor(self.layout, doubt=512)
            self.warm_up_left = 880 // self.layout.block_samples
        return levels

    def _interpolate(self, levels):
        frames, start = [], -1
        for end, before, after in zip(self.layout.knot_frames, levels[:-1], levels[1:], strict=True):
            for frame in range(start + 1, end + 1):
                share = 256 * (frame - start) // (end - start)
                frames.append(before + rounded(share * (after - before), 8))
            start = end
        return np.array(frames)

    def _select(self, levels):
        layout = self.layout
        rank = levels.argsort(axis=1, kind="stable").argsort(axis=1)
        stimulated = (levels >= layout.base_level) & (rank >= layout.bands - layout.maxima)
        index = within(levels, layout.base_level, layout.saturation_level) - layout.base_level
        return np.where(stimulated, layout.magnitudes[index], -1)
