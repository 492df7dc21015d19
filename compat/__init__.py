"""Other libraries' spellings, on top of the public API."""
