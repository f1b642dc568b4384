"""The one write: replace a declarer's declaration."""
