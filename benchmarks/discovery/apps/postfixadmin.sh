#!/usr/bin/env bash
# PostfixAdmin 3.3 on SQLite. Open / as admin@bank.test / demo-pass-1. No mail is sent.
# "install" resets the data: stop the server first.
set -euo pipefail
usage() { echo "usage: $0 install DIR | serve DIR PORT" >&2; exit 2; }
[ $# -ge 2 ] || usage
dir=$(realpath -m "$2")
app=$dir/pkg/usr/share/postfixadmin

case $1 in
install)
  need=(php-cli php-sqlite3 php-mbstring sqlite3)
  dpkg -s "${need[@]}" >/dev/null 2>&1 ||
    apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "${need[@]}"
  mkdir -p "$dir"; cd "$dir"
  if [ ! -d pkg ]; then
    apt-get -qq download postfixadmin
    dpkg -x postfixadmin_*.deb pkg.new; rm postfixadmin_*.deb; mv pkg.new pkg
  fi
  rm -rf mail.db tmp "$app"/{config.inc.php,config.local.php,templates_c}; mkdir tmp "$app/templates_c"; touch mail.db
  grep -Ev 'dbconfig.inc.php|= .db(type|user|pass|name);' pkg/etc/postfixadmin/config.inc.php >"$app/config.inc.php"
  cat >"$app/config.local.php" <<PHP
<?php
\$CONF = array_merge(\$CONF, ['configured' => true, 'database_type' => 'sqlite', 'database_name' => '$dir/mail.db',
    'encrypt' => 'php_crypt:MD5', 'emailcheck_resolve_domain' => 'NO', 'sendmail' => 'NO', 'fetchmail' => 'NO',
    'quota' => 'YES', 'default_aliases' => [], 'password_validation' => []]);
PHP
  (cd "$app/public"; php upgrade.php >/dev/null)
  sqlite3 mail.db <<SQL
insert into admin (username, password, superadmin, active) values ('admin@bank.test', '$(php -r 'echo crypt("demo-pass-1", "\$1\$demosalt");')', 1, 1);
insert into domain_admins (username, domain, created, active) values ('admin@bank.test', 'ALL', '2024-01-05', 1);
insert into domain (domain, description, aliases, mailboxes, maxquota, quota, transport, active) values
  ('bank.test', 'Head office', 100, 200, 500, 90000, 'virtual', 1), ('cards.test', 'Card services', 30, 40, 300, 8000, 'virtual', 1),
  ('loans.test', 'Lending', 20, 25, 200, 4000, 'virtual', 1), ('newcards.test', 'Card pilot', 5, 6, 100, 1000, 'virtual', 1),
  ('wires.test', 'Wire room', 10, 12, 150, 2000, 'virtual', 1);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 44),
  person(i, first, last, domain) as (select i,
    json_extract('["Ann","Ben","Cora","Dev","Eli","Fay","Gus"]', '\$[' || (i % 7) || ']'),
    json_extract('["Alder","Birch","Cedar","Elm","Fir","Hazel","Larch","Oak"]', '\$[' || (i % 8) || ']'),
    case when i <= 24 then 'bank.test' when i <= 37 then 'cards.test' when i <= 41 then 'loans.test' else 'wires.test' end from n)
insert into mailbox (username, password, name, maildir, quota, local_part, domain, active)
  select lower(first || '.' || last) || '@' || domain, 'x', first || ' ' || last, domain || '/' || i || '/', (20 + i) * 1024000,
    lower(first || '.' || last), domain, 1 from person;
insert into alias (address, goto, domain, active) select username, username, domain, 1 from mailbox;
insert into alias (address, goto, domain, active) values ('help@bank.test', 'ben.birch@bank.test', 'bank.test', 1),
  ('fraud@cards.test', 'cora.cedar@bank.test', 'cards.test', 1), ('payoff@loans.test', 'dev.elm@bank.test', 'loans.test', 1);
SQL
  ;;
serve)
  [ $# = 3 ] || usage; cd "$app/public"
  exec php -d session.save_path="$dir/tmp" -d allow_url_fopen=0 -S "127.0.0.1:$3"
  ;;
*) usage ;;
esac
