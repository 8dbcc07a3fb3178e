"""The network as it is trained. `predictors/builtin/network.py` runs the same sums without PyTorch."""

from typing import NamedTuple

import torch
import transformers
from tokenizers import Tokenizer

from ooc_stream.mentions.marking import GROUP, SLUR
from ooc_stream.predictors import hub
from ooc_stream.predictors.builtin import CATEGORIES
from ooc_stream.predictors.builtin.network import with_markers
from training.groups import GROUPS

MAX_SOURCES = 32

_MEANINGS = {
    GROUP: "muslim jewish black gay women immigrant christian asian transgender minority",
    SLUR: "slur racist insult offensive",
}
"""A marker's vector starts as the mean of these words'."""


class Encoder(NamedTuple):
    name: str
    revision: str
    frozen_layers: int
    """These stay as published, so they need no gradients and no room in the package."""
    trains_words: bool

    def file(self, name: str) -> str:
        return str(hub.fetch(self.name, name, self.revision))


class Network(torch.nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        # Dropout would take a fifth of the time, and there are too few passes to need it.
        self.bert = transformers.AutoModel.from_pretrained(
            encoder.name,
            revision=encoder.revision,
            add_pooling_layer=False,
            hidden_dropout_prob=0,
            attention_probs_dropout_prob=0,
        )
        self.tokenizer = with_markers(Tokenizer.from_file(encoder.file("tokenizer.json")))
        self.bert.embeddings.requires_grad_(False)
        self.bert.encoder.layer[: encoder.frozen_layers].requires_grad_(False)
        table = self.bert.embeddings.word_embeddings.weight
        markers = [
            table[self.tokenizer.encode(words, add_special_tokens=False).ids].mean(0) for words in _MEANINGS.values()
        ]
        markers = [marker * table.norm(dim=1).mean() / marker.norm() for marker in markers]
        table = torch.cat([table[: self.tokenizer.token_to_id(GROUP)], torch.stack(markers)])
        self.words = torch.nn.Embedding.from_pretrained(table, freeze=not encoder.trains_words, sparse=True)
        self.bert.embeddings.word_embeddings = None
        self.head = torch.nn.Linear(2 * table.shape[1], len(CATEGORIES) + len(GROUPS))
        self.intercepts = torch.nn.Parameter(torch.zeros(MAX_SOURCES, len(CATEGORIES) + len(GROUPS)))

    def state(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """The mean over the tokens, and beside it the maximum, which no harmless padding waters down."""
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            hidden = self.bert(inputs_embeds=self.words(ids), attention_mask=mask).last_hidden_state.float()
        inside = mask[..., None]
        return torch.cat([(hidden * inside).sum(1) / inside.sum(1), hidden.masked_fill(~inside, -1e4).amax(1)], 1)
