"""The encoders and their layers, as torch modules. Nothing here fits or trains them."""
