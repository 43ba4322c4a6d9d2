"""BdryBot with torch's nn.GRU, only for timing: its equations differ from ours."""

from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from bdry import BdryBot


class EncoderLayer(nn.Module):
    def __init__(self, K: int, H: int) -> None:
        super().__init__()
        self.gru = nn.GRU(K, H, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        packed = pack_padded_sequence(x, lengths.cpu(), True, enforce_sorted=False)
        return pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0]


class DecoderLayer(nn.Module):
    def __init__(self, K: int, H: int) -> None:
        super().__init__()
        self.gru = nn.GRU(K, H, batch_first=True)

    def forward(self, x: Tensor, h: Tensor) -> Tensor:
        states: Tensor = self.gru(x.squeeze(0), h)[0]
        return states[None]


def on_builtin_gru(model: BdryBot) -> BdryBot:
    """Replace the model's GRU layers with nn.GRU, in place, and return the model."""
    K, H = model.inputs.width, model.config.hidden
    for i in range(len(model.encoder)):
        model.encoder[i] = EncoderLayer(2 * H if i else K, H)
    for i in range(len(model.decoder)):
        model.decoder[i] = DecoderLayer(2 * H if i else K, 2 * H)
    return model
