collect_ignore = ["inputs"]
