"""Host operators on attention masks, as context-parallel attention needs them."""
