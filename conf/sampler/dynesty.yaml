kind: dynesty
