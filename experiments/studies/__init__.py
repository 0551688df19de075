"""A folder for each study, which says what tasks run. The science packages hold the algorithms."""
