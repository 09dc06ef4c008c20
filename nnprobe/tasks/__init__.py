"""What the labels are, and so how logits become answers, losses and metrics."""
