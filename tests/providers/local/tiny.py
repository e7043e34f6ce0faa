"""A Llama of random weights, small enough to make for each test, and a hub on loopback that offers it."""

import contextlib
import hashlib
import json
import string

import ml_dtypes
import numpy
from safetensors.numpy import save

from tests.loopback import serving

WIDTH, HEADS, SHARED_HEADS, WINDOW, THETA = 64, 4, 2, 4096, 100.0
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_SHOWN = [*range(33, 127), *range(161, 173), *range(174, 256)]
_HIDDEN = [byte for byte in range(256) if byte not in _SHOWN]
TOKENS = [*SPECIAL, *map(chr, _SHOWN), *(chr(256 + n) for n in range(len(_HIDDEN))), "Ġq"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)


def weights():
    seeded, narrow = numpy.random.default_rng(0), WIDTH // HEADS * SHARED_HEADS
    shapes = {f"self_attn.{name}_proj": (narrow if name in "kv" else WIDTH, WIDTH) for name in "qkvo"}
    shapes |= {f"mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up", "down")}
    made = {f"model.layers.0.{name}.weight": seeded.normal(0, 0.2, shape) for name, shape in shapes.items()}
    made["model.embed_tokens.weight"] = seeded.normal(0, 0.3, (len(TOKENS), WIDTH))
    # It never chooses a byte that would be no UTF-8 by itself.
    made["model.embed_tokens.weight"][[not token.isascii() for token in TOKENS]] = 0
    for name in ("layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"):
        made[f"model.{name}.weight"] = numpy.ones(WIDTH)
    return {name: each.astype(ml_dtypes.bfloat16) for name, each in made.items()}


def logits_after(text):
    """What the published weights mean, worked out in the hub's own layout. `text` is of ASCII letters."""
    assert set(text) <= set(string.ascii_letters)
    w = {name.split(".")[-2]: each.astype(float) for name, each in weights().items()}
    size, state = WIDTH // HEADS, w["embed_tokens"][[TOKENS.index(letter) for letter in text]]
    angles = numpy.arange(len(text))[:, None, None] * THETA ** (-numpy.arange(0, size, 2) / size)

    def normed(x):
        return x / numpy.sqrt((x**2).mean(-1, keepdims=True) + 1e-5)

    def turned(x):
        a, b = numpy.split(x, 2, -1)
        return numpy.concatenate(
            [a * numpy.cos(angles) - b * numpy.sin(angles), b * numpy.cos(angles) + a * numpy.sin(angles)], -1
        )

    q, k, v = ((normed(state) @ w[f"{name}_proj"].T).reshape(len(text), -1, size) for name in "qkv")
    k, v = (each.repeat(HEADS // SHARED_HEADS, 1) for each in (turned(k), v))
    heed = numpy.exp(numpy.einsum("hd,thd->ht", turned(q)[-1], k) / size**0.5)
    last = state[-1] + numpy.einsum("ht,thd->hd", heed / heed.sum(-1, keepdims=True), v).ravel() @ w["o_proj"].T
    gate, up = normed(last) @ w["gate_proj"].T, normed(last) @ w["up_proj"].T
    return normed(last + (gate / (1 + numpy.exp(-gate)) * up) @ w["down_proj"].T) @ w["embed_tokens"].T


def published(**changes):
    config = {"architectures": ["LlamaForCausalLM"], "hidden_size": WIDTH, "intermediate_size": WIDTH}
    config |= {"num_hidden_layers": 1, "num_attention_heads": HEADS, "num_key_value_heads": SHARED_HEADS}
    config |= {"max_position_embeddings": WINDOW, "rms_norm_eps": 1e-5, "rope_theta": THETA}
    config |= {"bos_token_id": 1, "eos_token_id": 2}
    tokenizer = {
        "model": {"type": "BPE", "vocab": {token: n for n, token in enumerate(TOKENS)}, "merges": ["Ġ q"]},
        "added_tokens": [{"id": n, "content": token, "special": True} for n, token in enumerate(SPECIAL)],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    }
    texts = {
        "config.json": config | changes,
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"chat_template": TEMPLATE},
    }
    return {name: json.dumps(each).encode() for name, each in texts.items()} | {"model.safetensors": save(weights())}


@contextlib.contextmanager
def hub(monkeypatch, repositories):
    commit = "c" * 40

    def answer(asked):
        path = asked.path.partition("?")[0]
        if files := repositories.get(name := path.removeprefix("/api/models/")):
            listed = [{"rfilename": file, "size": len(data)} for file, data in files.items()]
            return 200, {}, json.dumps({"id": name, "sha": commit, "siblings": listed})
        name, _, file = path[1:].partition(f"/resolve/{commit}/")
        if (data := repositories.get(name, {}).get(file)) is None:
            return 404, {}, "{}"
        return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(data).hexdigest(), "Content-Length": len(data)}, data

    with serving(answer) as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server
