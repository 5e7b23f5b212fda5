"""Durable runs, and the HTTP and MCP doors to them.

The parts, from the bottom up:

- `models`: `Run`, `Event`, `Intervention` and `Principal`, as callers and the console see them.
- `store.Store`: every change of state is one of its methods, and each appends an event to the run. The
  methods block, so async code calls them through `asyncio.to_thread`. `await store.changed(run_id)` returns
  on a change made in this process, or after a short poll interval for one made elsewhere.
- `runs.Runs`: start, wait for, cancel; approve, edit, decline; settle an unknown effect.
- `worker.Worker` takes runs from the queues, and `supervisor.RunSupervisor` stands behind each attempt.
- `node.Node` holds all of these for one process. `app.create_app(node)` puts it on `app.state.node`.
- `api.access`: `CurrentNode`, and the dependencies `Caller`, `Overseer` and `Admin`, giving a `Principal`.

A run has two counters. `attempt` rises whenever the run is queued again, and fences off the worker that held
it before. `epoch` mirrors the lease of that attempt's session, and rises whenever `owner` changes hands.

Where to extend it:

- Questions, stops and take-over: subclass `RunSupervisor` and name it in `Worker.supervisor_class`. It has
  `.store`, `.run` and `.operator`; `Store.open_intervention`, `.answer` and `.set_owner` record a hand-off.
  `Worker.live` maps the id of each run in this process to its supervisor, and `Run.worker` names the process.
- Work that lasts as long as a worker: add an async context manager factory to `Worker.companions`. One that
  listens for other nodes can publish where in `Worker.address`, which `Store.workers()` returns.
- Routes and pages: include a router in `create_app`. `api.access.identify` is the one place that turns a
  request or a WebSocket into a `Principal`, from a bearer token or the cookie `access.COOKIE`.
- More MCP tools: add a `mcp_server.ExtraTool` in `mcp_server.extra_tools`.
"""
