"""Write a model as a folder that runs without nextlabel, and measure what it may promise."""
