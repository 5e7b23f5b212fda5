"""Stored runs: the queue and its workers, the HTTP API, MCP and the console.

A `node.Node` is one process. `runs` accepts a call, `queues` and `worker` bring it to a `host`, and the host
executes it as an `attempt`. Every change to a run is a `run_update` in the `store`, with its event.

A new kind of run needs a prefix in `models.RUN_KINDS` and a subclass of `attempt.Attempt`.

A run has two counters. `attempt` rises whenever the run is queued again, which shuts out the worker that held
it before. `epoch` follows the lease of that attempt's session, and rises whenever `owner` changes.
"""
