"""The page of a run, and the style and panels that the studies' figures and tables share.

All of it is made from a stored result tree alone. What only one study shows is in its own folder.
"""
