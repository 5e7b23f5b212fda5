"""Passing a run's session between automation and people.

- `stage.Stage(operator)`: the live view and take-over of any `Operator`. It knows nothing of the store.
  `await stage.attend(person, link)` serves one viewer, and `driver.Driver` turns their input into gestures.
- `supervisor.HandoffSupervisor`: asks, holds a stopped session, and tells the store whose turn it is.
- `door`: how a node reaches a run's stage on any worker. `door.attach(worker)` turns all this on.
- `messages`: what a viewer may send. `console/assets/live.js` is the other end.
"""
