"""Any model of the library sentence-transformers, on a GPU if there is one."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from streamborn._errors import require
from streamborn.encoders.pretrained import ModelName, PretrainedEncoder, silence_requests
from streamborn.kernels.arrays import Array
from streamborn.plugins import LoadedEncoder
from streamborn.plugins.options import Device

_GPU_BATCH = 128
_BATCHES_A_READ = 32


class SentenceTransformersEncoder(PretrainedEncoder):
    """A batch moves the last bits of its vectors, so on a CPU it takes one text a call."""

    model: ModelName = "sentence-transformers/all-MiniLM-L6-v2"
    device: Device = "auto"
    batch_size: int | None = Field(default=None, ge=1)

    def load(self) -> LoadedEncoder:
        require("sentence_transformers", "sentence-transformers", "this encoder")
        from streamborn.engines.torch.devices import choose_device, working_on

        device = choose_device(self.device)
        network = self._network(str(device))
        network.max_seq_length = self.max_tokens
        size = self.batch_size or (_GPU_BATCH if device.type == "cuda" else 1)

        def encode(texts: Sequence[str]) -> Array:
            with working_on(device, "lower the encoder's batch_size"):
                prepared = list(map(self._prepared, texts))
                vectors: Array = network.encode(prepared, batch_size=size, show_progress_bar=False)
            return vectors

        weights = (each.cpu().float().numpy().tobytes() for each in network.state_dict().values())
        return LoadedEncoder(encode, self._fingerprint(weights), size * _BATCHES_A_READ)

    def _network(self, device: str) -> Any:
        from sentence_transformers import SentenceTransformer

        silence_requests()
        options: dict[str, Any] = {"device": device, "revision": self.revision}
        try:
            try:
                return SentenceTransformer(self.model, local_files_only=True, **options)
            except OSError:  # it has not been downloaded yet
                return SentenceTransformer(self.model, **options)
        except (OSError, ValueError) as error:
            raise self._unavailable(error) from None
