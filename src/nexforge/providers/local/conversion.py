"""Turns a model that is published only as safetensors into the GGUF file that llama.cpp loads.

Only for Llama's layout with SmolLM's tokenizer. A wrong guess at either gives a model that runs and talks nonsense.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (it teaches NumPy bfloat16)
import numpy
from safetensors import safe_open

from nexforge.base.storage import draft_beside

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
QUANTS = ("Q8_0", "Q4_0")  # that can be made; the first unless the user names one
_SMOLLM_SPLITTERS = ["Digits", "ByteLevel"]


def can_convert(folder: Path) -> bool:
    config, tokenizer = _read(folder, "config.json"), _read(folder, "tokenizer.json")
    splitters = [each.get("type") for each in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])]
    is_plain_llama = config.get("architectures") == ["LlamaForCausalLM"] and not config.get("rope_scaling")
    return is_plain_llama and splitters == _SMOLLM_SPLITTERS


def convert(folder: Path, target: Path, quant: str) -> None:
    config = _read(folder, "config.json")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_beside(target)
    writer = gguf.GGUFWriter(draft, "llama", use_temp_file=True)
    try:
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
        _describe(writer, config)
        _add_vocabulary(writer, folder)
        for name, weights in _tensors(folder, config):
            if weights.ndim == 1:
                writer.add_tensor(name, weights)
            else:
                # The vocabulary suffers most from coarse weights.
                kind = gguf.GGMLQuantizationType[quant if name.startswith("blk.") else QUANTS[0]]
                writer.add_tensor(name, gguf.quantize(weights, kind), raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        draft.replace(target)
    finally:
        writer.close()
        draft.unlink(missing_ok=True)


def _read(folder: Path, name: str) -> dict[str, Any]:
    return dict(json.loads((folder / name).read_bytes()))


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_sampling_temp(0.2)  # as SmolLM's makers advise


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = _read(folder, "tokenizer.json")
    numbers = tokenizer["model"]["vocab"] | {each["content"]: each["id"] for each in tokenizer["added_tokens"]}
    special = {each["content"] for each in tokenizer["added_tokens"] if each["special"]}
    tokens = sorted(numbers, key=numbers.__getitem__)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _tensors(folder: Path, config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads_of = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "numpy") as file:
            for name in file.offset_keys():
                weights = file.get_tensor(name).astype(numpy.float32)
                if heads := heads_of.get(name.split(".")[-2]):
                    # The hub pairs a head's two halves for the rotary embedding, and llama.cpp pairs neighbours.
                    weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
                if not (known := names.get_name(name, try_suffixes=(".weight",))):
                    raise ValueError(f"unknown tensor {name}")
                yield known, weights
