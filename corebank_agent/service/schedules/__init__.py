"""Schedules: a cron expression and a time zone start a workflow or a capability.

A due time is a row, and its run goes on a DBOS queue in the transaction that marks the row as started. DBOS's
own schedules would fire twice in the hour that daylight saving repeats, and make up all missed times or none.
"""
