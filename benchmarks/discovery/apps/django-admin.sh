#!/usr/bin/env bash
# Django's admin site over a small loan book (SQLite).
# Open /admin/ as admin / demo-pass-1.  "install" resets the data: stop the server first.
set -euo pipefail
usage() { echo "usage: $0 install DIR | serve DIR PORT" >&2; exit 2; }
[ $# -ge 2 ] || usage
dir=$(realpath -m "$2")
export PYTHONPATH=$dir DJANGO_SETTINGS_MODULE=config

case $1 in
install)
  mkdir -p "$dir/lending"; cd "$dir"
  [ -d venv ] || python3 -m venv venv
  venv/bin/pip -q --disable-pip-version-check install 'django==5.2.*'
  rm -f db.sqlite3
  cat >config.py <<'PY'
SECRET_KEY, DEBUG, ROOT_URLCONF, STATIC_URL = "made-up", True, "urls", "/static/"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
INSTALLED_APPS = ["lending"] + [
    f"django.contrib.{name}" for name in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]
TEMPLATES = [{
    "BACKEND": "django.template.backends.django.DjangoTemplates",
    "APP_DIRS": True,
    "OPTIONS": {"context_processors": PROCESSORS},
}]
PY
  cat >urls.py <<'PY'
from django.contrib import admin
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]
PY
  : >lending/__init__.py
  cat >lending/models.py <<'PY'
from django.db import models


class Borrower(models.Model):
    code = models.CharField(max_length=10, unique=True)
    name = models.CharField(max_length=60)
    phone = models.CharField(max_length=20)
    email = models.EmailField()

    def __str__(self):
        return self.name


class Loan(models.Model):
    number = models.CharField(max_length=10, unique=True)
    borrower = models.ForeignKey(Borrower, models.PROTECT)
    status = models.CharField(max_length=10, choices=[(each, each) for each in ("Current", "Late", "Repaid")])
    principal = models.DecimalField(max_digits=12, decimal_places=2)
    interest_rate = models.DecimalField(max_digits=5, decimal_places=2)
    maturity_date = models.DateField()

    def __str__(self):
        return self.number
PY
  cat >lending/admin.py <<'PY'
from django.contrib import admin

from lending.models import Borrower, Loan

admin.site.register(Borrower, list_display=["code", "name"], search_fields=["code", "name"])
admin.site.register(Loan, list_display=["number", "borrower", "status"], search_fields=["number"], list_filter=["status"])
PY
  venv/bin/django-admin migrate --run-syncdb -v 0
  venv/bin/django-admin shell -v 0 <<'PY'
from django.contrib.auth.models import User
from lending.models import Borrower, Loan

User.objects.create_superuser("admin", "admin@example.invalid", "demo-pass-1")
for n, (name, status, principal, rate, due) in enumerate([
    ("Ann Alder", "Current", "12500.00", "6.25", "2029-03-01"),
    ("Ben Birch", "Late", "842.50", "11.90", "2027-11-15"),
    ("Zoë Müller", "Repaid", "0.00", "4.50", "2024-06-30"),
    ("Cy Cedar", "Current", "99000.00", "5.05", "2041-01-02"),
], 1):
    who = Borrower.objects.create(code=f"B-10{n}", name=name, phone=f"555-010{n}", email=f"b{n}@example.invalid")
    Loan.objects.create(number=f"L-500{n}", borrower=who, status=status, principal=principal, interest_rate=rate, maturity_date=due)
PY
  ;;
serve)
  [ $# = 3 ] || usage; cd "$dir"
  exec venv/bin/django-admin runserver --noreload "127.0.0.1:$3"
  ;;
*) usage ;;
esac
