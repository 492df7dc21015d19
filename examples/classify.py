"""Classify a picture with timm's pretrained ResNet-18.

    pip install huggingface_hub pillow
    python examples/classify.py cat.jpg

The weights (47 MB; Ross Wightman's, Apache-2.0) and ImageNet's class names come from the Hugging
Face Hub.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from resnet_text import ResNet

import anchorfuse as af

SIZE, CROP = 224, 0.95
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load_picture(path):
    picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    picture = ImageOps.fit(picture, (SIZE, SIZE), Image.Resampling.BICUBIC, bleed=(1 - CROP) / 2)
    pixels = (np.asarray(picture) / 255 - MEAN) / DEVIATION
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def compile_resnet18():
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "resnet18.relay")
        program.write_text(ResNet(SIZE, (64, 128, 256, 512), blocks=2, classes=1000).text)
        return af.compile(program, params=weights, cache=False)


def class_names():
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    return json.loads(config.read_text())["id2label"]


def main():
    parser = argparse.ArgumentParser(description="Classify a picture with ResNet-18.")
    parser.add_argument("picture", type=Path)
    try:
        image = load_picture(parser.parse_args().picture)
    except OSError as error:
        parser.error(str(error))
    model, names = compile_resnet18(), class_names()
    started = time.perf_counter()
    (logits,) = model(image)
    elapsed = time.perf_counter() - started
    odds = np.exp(logits[0] - logits.max())
    for best in np.argsort(-odds)[:5]:
        print(f"{odds[best] / odds.sum():6.1%}  {names[str(best)]}")
    print(f"{len(model.kernels)} kernels, {elapsed * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
