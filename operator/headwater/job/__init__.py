"""The steps that Headwater's own image runs inside a Job: `python -m headwater.job STEP`."""
