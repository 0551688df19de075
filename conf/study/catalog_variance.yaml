kind: catalog_variance
