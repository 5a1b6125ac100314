"""What a project records of a pretrained encoder, and the default encoders."""

from dataclasses import dataclass

TOKENIZER, CONFIG, WEIGHTS = "tokenizer.json", "config.json", "model.safetensors"
GRAPHS = ("onnx/model.onnx", "model.onnx")
IDS, STATES = "input_ids", ("last_hidden_state", "token_embeddings")
LOWER_STATES = "lower_states"


@dataclass(frozen=True)
class Encoder:
    """All that decides an item's embedding, so that it is the same whenever it is made."""

    name: str
    """A model on the Hugging Face Hub, or a folder."""
    revision: str | None
    """None for a folder."""
    files: tuple[str, ...]
    checksum: str | None = None
    """Of a folder's files, which may be overwritten."""
    prefix: str = ""
    lower_case: bool = False
    most_tokens: int = 256
    first_position: int = 0
    pooling: tuple[str, ...] = ("mean",)
    """How token states become one vector. Empty if the ONNX graph does that itself."""
    pools_prefix: bool = True
    layers: tuple[str, ...] = ()
    """What follows the pooling: each is a dense layer's subfolder, or "normalize"."""
    width: int | None = None
    """How many of the vector's numbers are kept, if not all."""
    bits: int = 32
    """Of the numbers in its large products: 32 or 8."""
    depth: float = 1
    """The share of its layers that are run, unless it comes with a graph."""
    opening_depth: float | None = None
    """How far up the first word's state is read, if not at the top, where it is mostly of the topic."""

    def __post_init__(self) -> None:
        for name in ("files", "pooling", "layers"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def graph(self) -> str | None:
        return next((name for name in GRAPHS if name in self.files), None)


FROM_WEIGHTS = (CONFIG, WEIGHTS, TOKENIZER)
ENGLISH = Encoder(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    FROM_WEIGHTS,
    bits=8,
)
STRONG = Encoder(
    "sentence-transformers/all-mpnet-base-v2",
    "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    FROM_WEIGHTS,
    first_position=2,
    bits=8,
    opening_depth=5 / 6,
)
"""It reads English texts beside the default."""
FORMER_ENGLISH = Encoder(
    "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9", (GRAPHS[0], TOKENIZER)
)
"""The default that older projects have recorded."""
ENGLISH_WORDS = Encoder(
    "intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52", FROM_WEIGHTS, bits=8
)
MULTILINGUAL = Encoder(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    FROM_WEIGHTS,
    bits=8,
)
IMAGES = Encoder(
    "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", (CONFIG, WEIGHTS)
)
MEGABYTES = {
    ENGLISH.name: 91,
    STRONG.name: 438,
    FORMER_ENGLISH.name: 91,
    ENGLISH_WORDS.name: 134,
    MULTILINGUAL.name: 480,
    IMAGES.name: 88,
}
