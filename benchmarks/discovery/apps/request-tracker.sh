#!/usr/bin/env bash
# Request Tracker 5 on SQLite (DIR/rt.db). Sign on as root / password. No mail is sent.
# "install" resets the data: stop the server first.
set -e
D=$(realpath -m "$2"); PORT=${3:-80}; mkdir -p "$D"/{conf.d,mason,sessions}; cd "$D"
[ -f /usr/share/request-tracker5/libexec/rt-server ] ||
  { apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends request-tracker5 rt5-db-sqlite rt5-standalone sqlite3; }
cat > site.pm <<END
Set(\$rtname,'cu'); Set(\$Organization,'cu.test'); Set(\$Timezone,'UTC');
Set(\$WebDomain,'127.0.0.1'); Set(\$WebPort,$PORT); Set(\$WebPath,'');
Set(\$DatabaseType,'SQLite'); Set(\$DatabaseName,'$D/rt.db');
Set(\$MasonDataDir,'$D/mason'); Set(\$MasonSessionDir,'$D/sessions');
Set(\$MailCommand,sub {1}); Set(\$LogToSyslog,undef); Set(\$LogToSTDERR,'error');
Set(%GnuPG,Enable=>0); Set(%SMIME,Enable=>0);
1;
END
export RT_SITE_CONFIG=$D/site.pm RT_SITE_CONFIG_DIR=$D/conf.d
if [ "$1" = install ]; then
  rm -f rt.db; rt-setup-database-5 --action init --dba x --dba-password x
  cat > seed.pl <<'END'
use lib '/usr/share/request-tracker5/lib'; use RT -init; use MIME::Entity;
my $u = RT::CurrentUser->new; $u->Load('root');
for (qw(Disputes Wires Payables)) { RT::Queue->new($u)->Create(Name=>$_) }
for (['Amount'],['Member No']) { my $c=RT::CustomField->new($u); $c->Create(Name=>$_->[0],Type=>'FreeformSingle',LookupType=>'RT::Queue-RT::Ticket'); $c->AddToObject(RT::Queue->new($u)) }
{ my $c=RT::CustomField->new($u); $c->Load(3); $c->SetPattern(q{(?#Six digits)^(\d{6})?$}) }
sub t { my($q,$s,$st,$a,$m)=@_; RT::Ticket->new($u)->Create(Queue=>$q,Subject=>$s,Status=>$st,'CustomField-2'=>$a,'CustomField-3'=>$m,MIMEObj=>MIME::Entity->build(Data=>"Opened: $s")) }
t('Disputes',"Card dispute D-".(1000+$_),($_%10==0?'resolved':$_%3?'open':'new'),sprintf('%.2f',$_*17.35),sprintf('%06d',4000+$_)) for 1..62;   # ids 1-62
t('Wires',"Wire W-$_",'open',"$_.00",'009'.$_) for 501..504;   # 63-66
t('Payables',"Vendor query $_",'open','','') for qw(AA-1001 BP-5 CP-9);   # 67-69
{ my $t=RT::Ticket->new($u); $t->Load(65); $t->AddLink(Type=>'DependsOn',Target=>8) }   # so 65 cannot be resolved
END
  perl seed.pl
  exit
fi
exec /usr/share/request-tracker5/libexec/rt-server --listen 127.0.0.1:$PORT --port $PORT --host 127.0.0.1 --max-workers 3
