"""MemberDesk: a core-banking application of 2003, with no API, for demos and tests."""

DEFAULT_PORT = 8811
USERNAME = "teller1"
PASSWORD = "demo-pass-1"
TOTP_SECRET = "JVSW2YTFOJCGK43LGIYDAM2EMVWW6MBR"
