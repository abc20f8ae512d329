"""Windowed real FFTs of sixteen frames at once, one in each lane."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonotope.audio import Floats
from tonotope.numerics.compiling import kernel
from tonotope.numerics.lanes import WIDTH, element, load, multiply_add, store


class FftPlan(NamedTuple):
    window: Floats
    bit_reversed: NDArray[np.intp]
    cosines: Floats
    sines: Floats


def plan_fft(window: NDArray[np.floating], size: int) -> FftPlan:
    """Plan a power-of-two FFT of frames that are multiplied by `window` and padded with zeros."""
    digits = size.bit_length() - 2
    order = np.array([int(f"{index:0{digits}b}"[::-1], 2) for index in range(size // 2)], np.intp)
    turns = np.exp(-2j * np.pi * np.arange(size // 2 + 1) / size)
    return FftPlan(window.astype(np.float32), order, np.float32(turns.real), np.float32(turns.imag))  # type: ignore[arg-type]


@kernel
def spectrum_buffer(plan: FftPlan) -> Floats:
    """Room for `frame_spectra`, indexed by bin, then real or imaginary part, then frame."""
    return np.zeros((len(plan.cosines), 2, WIDTH), np.float32)


@kernel
def frame_spectra(signal: Floats, start: int, hop: int, count: int, plan: FftPlan, spectra: Floats) -> None:
    """Fill `spectra` for `count` frames, at most WIDTH, of which the first begins at `start`."""
    half, row = len(plan.bit_reversed), 2 * WIDTH
    window, cosines, sines = plan.window, plan.cosines, plan.sines
    # Even and odd samples become the real and imaginary parts of a transform of half the size.
    spectra[:] = 0
    for pair in range(len(window) // 2):
        slot = plan.bit_reversed[pair]
        for frame in range(count):
            sample = start + frame * hop + 2 * pair
            spectra[np.uintp(slot), 0, frame] = element(signal, sample)
            spectra[np.uintp(slot), 1, frame] = element(signal, sample + 1)
    for pair in range(len(window) // 2):
        at = plan.bit_reversed[pair] * row
        store(spectra, at, load(spectra, at) * element(window, 2 * pair))
        store(spectra, at + WIDTH, load(spectra, at + WIDTH) * element(window, 2 * pair + 1))

    span = 1
    while span < half:
        for turn in range(span):
            cosine, sine = element(cosines, turn * (half // span)), element(sines, turn * (half // span))
            for group in range(half // (2 * span)):
                upper = (2 * span * group + turn) * row
                lower = upper + span * row
                real, imaginary = load(spectra, lower), load(spectra, lower + WIDTH)
                turned_real = multiply_add(real, cosine, imaginary * -sine)
                turned_imaginary = multiply_add(real, sine, imaginary * cosine)
                real, imaginary = load(spectra, upper), load(spectra, upper + WIDTH)
                store(spectra, upper, real + turned_real)
                store(spectra, upper + WIDTH, imaginary + turned_imaginary)
                store(spectra, lower, real - turned_real)
                store(spectra, lower + WIDTH, imaginary - turned_imaginary)
        span *= 2

    # Untangle the two interleaved transforms, a bin and its mirror image at a time.
    store(spectra, half * row, load(spectra, 0))
    store(spectra, half * row + WIDTH, load(spectra, WIDTH))
    for low_bin in range(half // 2 + 1):
        low, high = low_bin * row, (half - low_bin) * row
        even_real = (load(spectra, low) + load(spectra, high)) * 0.5
        even_imaginary = (load(spectra, low + WIDTH) - load(spectra, high + WIDTH)) * 0.5
        odd_real = (load(spectra, low + WIDTH) + load(spectra, high + WIDTH)) * 0.5
        odd_imaginary = (load(spectra, high) - load(spectra, low)) * 0.5
        cosine, sine = element(cosines, low_bin), element(sines, low_bin)
        turned_real = multiply_add(odd_real, cosine, odd_imaginary * -sine)
        turned_imaginary = multiply_add(odd_real, sine, odd_imaginary * cosine)
        store(spectra, low, even_real + turned_real)
        store(spectra, low + WIDTH, even_imaginary + turned_imaginary)
        store(spectra, high, even_real - turned_real)
        store(spectra, high + WIDTH, turned_imaginary - even_imaginary)
