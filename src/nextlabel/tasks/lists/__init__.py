"""What the kinds share whose answer is a list: of classes, or of spans. It is no kind itself."""
