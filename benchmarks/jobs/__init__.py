"""Whole jobs, as workflows, on Request Tracker and Roundup."""
