"""What a model folder runs. `shipping/bundle.py` copies it into the folder's `predict.py`.

So whatever it uses may need only NumPy, ONNX Runtime, tokenizers and Pillow. A student is trained
on the inputs that this code makes, so that it never meets features that were made in another way.
"""
