"""Discovery on real applications, judged by replay on new inputs against the applications' own data."""
