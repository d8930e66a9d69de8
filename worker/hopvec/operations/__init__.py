"""One module for each operation of `Client`."""
