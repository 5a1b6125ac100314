"""The loop, replayed on labelled data against random sampling."""
