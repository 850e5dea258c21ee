"""Loading and running a sentence-transformer. PyTorch is imported only when a learner sets up, fits or ranks."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, MinLen

import xbench
from xbench_plugins.kernels.arrays import Floats
from xbench_plugins.learners.text.vector_cache import cached

# Texts of similar length are encoded together, this many at a time, so that little of the work is padding.
_TEXTS_PER_CALL = 64
# Fewer texts are not worth a file.
_MIN_CACHED_TEXTS = 500


class UsesEncoder(xbench.Learner):
    """The parameters and the methods of a learner that turns texts into vectors."""

    model: Annotated[str, MinLen(1)] = "sentence-transformers/all-MiniLM-L6-v2"
    """A sentence-transformer's name or folder, with safetensors weights. The default reads only English."""
    max_tokens: Annotated[int, Ge(4)] = 128
    """Texts are cut to this many tokens, or to the model's own limit. Time grows with it."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """The type of the matrix products. bfloat16 is quicker on hardware that has it, and far slower elsewhere."""

    accepts_dense = True
    needs_text = True
    # Neither is saved: the machine that loads a model may have no GPU, and new texts are seldom seen twice.
    _device = "cpu"
    _uses_cache = False

    def set_up(self) -> None:
        super().set_up()
        _shared_encoder(_source(self.model), "cpu")

    def key_files(self) -> list[Path]:
        return [*super().key_files(), *_files(self.model)]

    def _start(self, task: xbench.Task, uses_cache: bool = True) -> None:
        self.source_, self._device, self._uses_cache = _source(self.model), task.device, uses_cache

    def _encoder(self) -> Any:
        return _shared_encoder(self.source_, self._device)

    def _encode(self, texts: Sequence[str], max_tokens: int) -> Floats:
        """A unit vector for each text."""
        if not self._uses_cache or len(texts) < _MIN_CACHED_TEXTS:
            return self._compute(texts, max_tokens)
        # A hub model can change under its name, so one of its vectors stands for its weights.
        probe = self._compute(["What does this model make of a sentence?"], max_tokens).tolist()
        files = [(str(file), file.stat().st_mtime_ns) for file in _files(self.source_)]
        settings = [self.source_, probe, files, max_tokens, self.precision, self._device, self.n_jobs]
        return cached(settings, texts, lambda: self._compute(texts, max_tokens))

    def _compute(self, texts: Sequence[str], max_tokens: int) -> Floats:
        """Equal texts are encoded once, and so get exactly equal vectors."""
        encoder = self._encoder().eval()
        import torch

        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        distinct = list(places) or [""]
        with torch.inference_mode(), torch_threads(self.n_jobs):
            vectors = self._forward(encoder, distinct, max_tokens).cpu().numpy()
        return vectors[[places[text] for text in texts]]

    def _forward(self, encoder: Any, texts: Sequence[str], max_tokens: int) -> Any:
        """The texts' unit vectors, as a tensor through which gradients can flow."""
        import torch
        from sentence_transformers.util import batch_to_device

        encoder.max_seq_length = min(max_tokens, encoder.token_limit)
        by_length = np.argsort([-len(text) for text in texts], kind="stable")
        parts = []
        with torch.autocast(encoder.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"):
            for start in range(0, len(texts), _TEXTS_PER_CALL):
                inputs = encoder.preprocess([texts[at] for at in by_length[start : start + _TEXTS_PER_CALL]])
                parts.append(encoder(batch_to_device(inputs, encoder.device))["sentence_embedding"].float())
        encoder.max_seq_length = encoder.token_limit  # it is saved with the model
        return torch.nn.functional.normalize(torch.cat(parts))[np.argsort(by_length)]


def _source(model: str) -> str:
    """A folder by its full path, so that a saved model finds it from anywhere."""
    return str(Path(model).resolve()) if Path(model).is_dir() else model


def _files(model: str) -> list[Path]:
    return sorted(file for file in Path(model).rglob("*") if file.is_file())


def load_encoder(source: str, device: str, **options: Any) -> Any:
    """Load a sentence-transformer of one's own, which may be trained. `options` go to the transformer inside it.

    Raises:
        Unsupported: If sentence-transformers is not installed.
        InputError: If there is no such model.
    """
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        advice = "run `pip install 'xbench-xmc[embeddings]'`"
        raise xbench.Unsupported(f"it needs PyTorch and sentence-transformers ({error}); {advice}") from error
    try:
        # Weights in PyTorch's own format are pickles, which can run code.
        encoder: Any = SentenceTransformer(source, device=device, model_kwargs={"use_safetensors": True, **options})
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise xbench.InputError(
            f"the sentence-transformer '{source}' cannot be loaded ({cause}); give the name or the folder of a model "
            "with safetensors weights, such as sentence-transformers/all-MiniLM-L6-v2"
        ) from error
    encoder.token_limit = encoder.max_seq_length
    return encoder


# For learners that never change the weights. It keeps what `set_up` loaded, so that loading is not timed.
_shared_encoder = lru_cache(maxsize=2)(load_encoder)


@contextlib.contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
