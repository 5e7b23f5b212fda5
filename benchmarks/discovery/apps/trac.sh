#!/usr/bin/env bash
# Trac 1.6 on SQLite, with the account manager's sign-on form. Open / as admin / demo-pass-1.
# "install" resets the data: stop the server first.
set -euo pipefail
usage() { echo "usage: $0 install DIR | serve DIR PORT" >&2; exit 2; }
[ $# -ge 2 ] || usage
dir=$(realpath -m "$2")
export PYTHONWARNINGS=ignore

case $1 in
install)
  mkdir -p "$dir"; cd "$dir"
  [ -d venv ] || python3 -m venv venv
  venv/bin/pip -q --disable-pip-version-check install 'Trac==1.6' 'TracAccountManager==0.6.0' 'setuptools<80' 'waitress==3.0.2'
  rm -rf desk
  cat >start.ini <<'INI'
[components]
trac.web.auth.LoginModule = disabled
acct_mgr.api.* = enabled
acct_mgr.db.SessionStore = enabled
acct_mgr.pwhash.HtDigestHashMethod = enabled
acct_mgr.web_ui.LoginModule = enabled
[account-manager]
password_store = SessionStore
hash_method = HtDigestHashMethod
[query]
items_per_page = 20
[report]
items_per_page = 20
[ticket-custom]
amount = text
amount.label = Amount
INI
  venv/bin/trac-admin desk initenv "Back Office" sqlite:db/trac.db --config=start.ini >/dev/null
  venv/bin/python - <<'PY'
from acct_mgr.api import AccountManager
from trac.env import Environment
from trac.perm import PermissionSystem
from trac.ticket.model import Ticket

env = Environment("desk")
AccountManager(env).set_password("admin", "demo-pass-1")
PermissionSystem(env).grant_permission("admin", "TRAC_ADMIN")
with env.db_transaction as db:
    db("update permission set username = 'authenticated' where username = 'anonymous'")
    db("delete from component")
    db.executemany("insert into component (name) values (%s)", [("Cards",), ("Loans",), ("Wires",)])
    db("delete from milestone")
    db.executemany(
        "insert into milestone (name, due, completed, description) values (%s, 0, 0, '')",
        [("January",), ("February",), ("March",), ("April",)],
    )
for n in range(1, 81):
    ticket = Ticket(env)
    closed = n % 10 == 0
    ticket.populate({
        "summary": f"{('Card dispute', 'Loan payoff', 'Wire recall')[n % 3]} R{5000 + n}",
        "description": "Reported at the branch.",
        "component": ("Cards", "Loans", "Wires")[n % 3],
        "milestone": "January" if n <= 48 else "February" if n <= 74 else "March",
        "priority": ("blocker", "critical", "major", "minor", "trivial")[n % 5],
        "owner": ("aalder", "bbirch", "ccedar", "ddogwood")[n % 4],
        "status": "closed" if closed else "assigned" if n % 2 else "accepted",
        "resolution": "fixed" if closed else "",
        "reporter": "teller",
        "type": "task",
        "amount": f"{n * 17.35:.2f}",
    })
    ticket.insert()
PY
  ;;
serve)
  [ $# = 3 ] || usage; cd "$dir"
  TRAC_ENV=$dir/desk exec venv/bin/waitress-serve --listen "127.0.0.1:$3" trac.web.main:dispatch_request
  ;;
*) usage ;;
esac
