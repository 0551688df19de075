"""`study=catalog_variance`: refits of catalogs resampled in time, as in arXiv:2603.00239."""
