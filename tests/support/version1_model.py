"""A small model file as 0.1.0 wrote them, with seeded weights in place of trained ones."""

import json

import numpy as np
from safetensors.numpy import save_file

SHAPE = {"position": 32, "glance": 16, "move": 16, "rounds": 1, "shortlist": 12}
_EMBEDDINGS = {"board": (3278, 32), "glance": (9215, 16), "moves": (27319, 16)}
_UNBIASED = {"rounds.0.up": (16, 16), "rounds.0.down": (16, 16)}
_LAYERS = {
    "conditions": (32, 210),
    "digest.0": (32,),
    "digest.1": (32, 32),
    "digest.3": (32, 32),
    "glance_brief": (32, 32),
    "first_impression": (16, 2),
    "rounds.0.brief": (32, 48),
    "verdicts.0": (1, 16),
    "heads.0": (128, 50),
    "heads.2": (5, 128),
}
_E4_KEY = 196952994


def write_version1_model(path):
    shapes = {
        f"{name}.weight": shape for name, shape in (_EMBEDDINGS | _UNBIASED | _LAYERS).items()
    }
    shapes |= {f"{name}.bias": shape[:1] for name, shape in _LAYERS.items()}
    random = np.random.RandomState(0)  # Its numbers are the same in every version of numpy.
    arrays = {f"network.{n}": random.normal(0, 0.1, s).astype("f2") for n, s in shapes.items()}
    arrays["network.heads.2.bias"][0] = 2
    arrays["book.keys"] = np.array([_E4_KEY], np.int32)
    arrays["book.games"] = np.array([[30, 5]], np.int32)
    arrays["book.least_games"] = np.array(3)
    about = {"format": 1, "kind": "scorer", "shape": SHAPE}
    save_file(arrays, path, {"kibitzd": json.dumps(about)})
    return path
