"""What the help screens say beyond the commands' docstrings: the groups, the examples and the flags' headings.

A new command needs one line in `COMMAND_GROUPS`. An example has at most 78 characters, and "tonotope " counts.
"""

# By heading, each command with its examples. The commands of a group such as `listen` share its heading.
COMMAND_GROUPS: dict[str, dict[str, list[str]]] = {
    "Start here": {
        "run": ["run -o out", "run noisy.wav --clean clean.wav --map clinical --denoise -o out"],
        "studio": ["studio", "studio --plugin masking.py:Masking"],
    },
    "Hear a simulation": {
        "vocode": ["vocode speech.wav -o heard", "vocode recordings --vocoder noise --shift-mm 2 -o heard"],
        "channel-vocoder": ["channel-vocoder speech.wav --bands 8 --carrier noise -o heard"],
        "stream": ["stream --map clinical --denoise < speech.raw > heard.raw"],
    },
    "Make and convert stimulation patterns": {
        "stimulate": ["stimulate speech.wav --map clinical -o patterns"],
        "encode": ["encode patterns -o streams"],
        "decode": ["decode streams -o received", "decode streams --loss-rate 0.05 -o lossy"],
        "export": ["export patterns --format pulses -o pulses"],
        "import": ["import pulses --map clinical -o patterns"],
    },
    "Look at files and settings": {
        "info": ["info patterns/speech.npz", "info fixed-16"],
        "plot": ["plot speech.wav --end-s 2 -o pictures"],
        "neurogram": ["neurogram speech.wav --map clinical --listener poor -o pictures"],
        "map": ["map clinical > my-map.toml"],
        "codecs": ["codecs", "codecs --map clinical", "codecs --test-vectors vectors"],
    },
    "Measure and compare": {
        "score": ["score patterns/speech.npz --clean speech.wav", "score noisy --clean clean --audio-is input"],
        "predict": [
            "predict --map clinical --denoise --listener good,typical,poor",
            "predict --recordings digits --noise babble.wav --json",
        ],
        "benchmark": [
            "benchmark --map clinical --conditions denoise,ace:maxima=6 -o bench",
            "benchmark --conditions denoise --baseline wiener --figures pdf -o b",
        ],
        "reproduce": ["reproduce hinrichs --quick -o hinrichs", "reproduce tochetto --quick -o tochetto"],
        "reproduce hinrichs": ["reproduce hinrichs --quick -o hinrichs", "reproduce hinrichs --data corpus -o full"],
        "reproduce tochetto": ["reproduce tochetto --quick -o tochetto", "reproduce tochetto --vowels vowels -o mine"],
        "level-differences": ["level-differences --map clinical -o azimuths"],
        "polar-patterns": ["polar-patterns --noise-azimuth 135 -o polar"],
    },
    "Test listeners": {
        "listen": ["listen init pilot --test digits --short", "listen serve pilot", "listen results pilot"],
        "listen init": ["listen init pilot --test digits --short"],
        "listen prepare": ["listen prepare pilot"],
        "listen serve": ["listen serve pilot"],
        "listen results": ["listen results pilot"],
        "listen simulate": ["listen simulate pilot --listeners 2"],
        "listen exclude": ['listen exclude pilot P07 --reason "headphones were unplugged"'],
        "listen correct": ['listen correct pilot P01 12 "the boy fell from the window"'],
    },
    "Get data and train models": {
        "corpus": ["corpus get corpus"],
        "corpus get": ["corpus get corpus", "corpus get corpus --archives Downloads"],
        "scenes": ["scenes --count 20 -o scenes"],
        "train": ["train denoiser --data corpus -o models"],
        "search": ["search --data corpus --trials 50 -o search"],
    },
}

OUTPUT_HEADING = "Output"

# The headings of the flags that have no `rich_help_panel`. Any other flag is listed under "Options".
FLAG_HEADINGS = {
    OUTPUT_HEADING: "--output --figures --overwrite --json",
    "Speech, noise and rooms": "--data --speech --noise --rooms --receiver --scenes --count --split --sounds",
    "Speech recogniser": "--words --transcripts --words-model --language",
    "Parallel work": "--workers --scheduler",
}

# Headings of one command's own, which take the place of those above
OWN_FLAG_HEADINGS = {
    "channel-vocoder": {
        "Analysis bands": "--bands --spacing --low-hz --high-hz --edges-hz --order --slope-db-per-octave "
        "--preemphasis-hz --causal",
        "Envelopes": "--envelope --envelope-hz --envelope-order --maxima --spread-db-per-octave",
        "Carriers and output bands": "--carrier --f0-hz --filter-after --match-bands --output-low-hz "
        "--output-high-hz --output-edges-hz --shift-mm --seed",
    },
    "decode": {"Radio link": "--loss-rate --packet-frames --burstiness --bit-error-rate --seed"},
    "level-differences": {"Input": "--speech"},
    "listen init": {"Options": "--noise --language"},
    "reproduce tochetto": {"Recordings": "--data --vowels --consonants --noise"},
    "train": {"Training settings": "--recipe --hidden --latents --files --epochs --steps --settings --set"},
}
