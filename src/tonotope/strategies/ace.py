"""The Advanced Combination Encoder: bands of a 128-point FFT, of which the largest are stimulated."""

from tonotope.errors import MapError
from tonotope.maps import FFT_SIZE, Map, load_map
from tonotope.plumbing.files import PathLike
from tonotope.strategies.fft_bank import FftAnalyser, design_filter_bank
from tonotope.strategies.gain_network import Denoiser
from tonotope.strategies.strategy import Strategy


class ACE(Strategy):
    """`ACE().process(audio)` gives a pattern, by the `research` map unless another is given."""

    delay_samples = FFT_SIZE // 2

    def __init__(self, map: Map | None = None, denoise: bool | PathLike | Denoiser = False) -> None:
        if map is not None and map.strategy != "ace":
            raise MapError(f"ACE needs a map with strategy = 'ace', not {map.strategy!r}")
        super().__init__(map or load_map(), denoise)
        self._bank = design_filter_bank(self.map)

    def analyser(self) -> "FftAnalyser":
        return FftAnalyser(self._bank)
