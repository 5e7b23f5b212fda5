#!/usr/bin/env bash
# The Roundup issue tracker in version $ROUNDUP, "classic" template (SQLite).
# Open /desk/ as admin / demo-pass-1.  "install" resets the data: stop the server first.
set -euo pipefail
usage() { echo "usage: $0 install DIR | serve DIR PORT" >&2; exit 2; }
[ $# -ge 2 ] || usage
dir=$(realpath -m "$2")
admin() { venv/bin/roundup-admin -i "$dir/desk" "$@" >/dev/null; }

case $1 in
install)
  mkdir -p "$dir"; cd "$dir"
  [ -d venv ] || python3 -m venv venv
  venv/bin/pip -q --disable-pip-version-check install "roundup==$ROUNDUP" 'waitress==3.0.2'
  rm -rf desk
  # mail_debug sends all mail to a file.
  admin install classic sqlite "tracker_web=http://127.0.0.1/desk/,mail_domain=example.invalid,mail_host=localhost,mail_debug=$dir/desk/mail.log"
  # Three sign-ons a minute are too few for one replay after another.
  sed -i "s/^login_attempts_min.*/login_attempts_min = 0/" desk/config.ini
  admin initialise demo-pass-1
  admin create user username=aalder realname="Ann Alder" phone=555-0101 organisation=Springfield address=ann@example.invalid roles=User
  admin create user username=bbirch realname="Ben Birch" phone=555-0102 organisation=Riverton address=ben@example.invalid roles=User
  admin create issue title="Card dispute D7001 duplicate charge" priority=urgent status=in-progress assignedto=aalder
  admin create issue title="Wire recall W7002 wrong beneficiary" priority=critical status=need-eg assignedto=bbirch
  admin create issue title="Card dispute D7003 goods not received" priority=bug status=unread
  ;;
serve)
  [ $# = 3 ] || usage; cd "$dir"
  sed -i "s|^web = .*|web = http://127.0.0.1:$3/desk/|" desk/config.ini
  exec venv/bin/python - "$3" <<'PY'
import sys
from roundup.cgi.wsgi_handler import RequestDispatcher
from waitress import serve

serve(RequestDispatcher("desk"), listen=f"127.0.0.1:{sys.argv[1]}", url_prefix="/desk")
PY
  ;;
*) usage ;;
esac
