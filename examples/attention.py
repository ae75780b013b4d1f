"""An LSTM with attention over its days, as a plug-in.

imfcast backtest sample:sp500 --plugin examples/attention.py --models pca-iceemdan-attention,pca-iceemdan-lstm
"""

from torch import nn

import imfcast


class Attention(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, batch_first=True)
        self.query = nn.Linear(hidden, hidden)
        self.dropout = nn.Dropout(0.1)

    def forward(self, inputs):
        """(batch, day, inputs) to (batch, hidden)."""
        days, _ = self.lstm(inputs)
        last = days[:, -1:]
        attended = nn.functional.scaled_dot_product_attention(self.query(last), days, days)
        return self.dropout(last + attended)[:, 0]


imfcast.register_network("attention", Attention)
