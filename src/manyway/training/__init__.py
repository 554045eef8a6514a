"""All that takes gradients. Only ``settings`` can be imported without torch."""
