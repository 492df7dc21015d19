"""Write speech to a WAV file, with a Piper voice.

    pip install ".[onnx]" huggingface_hub    # and the program espeak-ng, which finds the phonemes
    python examples/speak.py "Hello there. How long this takes depends on the data." speech.wav

The voice (63 MB; trained on LJ Speech, which is in the public domain) comes from the Hugging Face
Hub. One compile serves every sentence.
"""

import argparse
import json
import subprocess
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import anchorfuse as af

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
START, GAP, END = "^_$"


def clauses(text, language):
    command = ["espeak-ng", "-q", "--ipa", "-v", language, "--stdin"]
    try:
        found = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    except FileNotFoundError:
        raise SystemExit("install espeak-ng, which finds the phonemes") from None
    return [line.strip() for line in found.stdout.splitlines() if line.strip()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("output")
    parser.add_argument("--seed", type=int, help="the same seed gives the same sound")
    args = parser.parse_args()
    path, about = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    voice = json.loads(Path(about).read_text("utf-8"))
    numbers, settings = voice["phoneme_id_map"], voice["inference"]
    scales = np.float32([settings[key] for key in ("noise_scale", "length_scale", "noise_w")])
    model, sounds = af.compile(path, seed=args.seed), []
    for clause in clauses(args.text, voice["espeak"]["voice"]):
        phonemes = [START, *(each for each in f"{clause}," if each in numbers), END]
        ids = [n for each in GAP.join(phonemes) for n in numbers[each]]
        sounds.append(model(input=[ids], input_lengths=[len(ids)], scales=scales)[0].ravel())
    samples = np.concatenate([np.zeros(0), *sounds]).clip(-1, 1) * 32767
    with wave.open(args.output, "wb") as file:
        file.setparams((1, 2, voice["audio"]["sample_rate"], 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    print(f"{args.output}: {samples.size / voice['audio']['sample_rate']:.1f} s")


if __name__ == "__main__":
    main()
