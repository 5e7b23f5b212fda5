"""The site, certificates and scripts that the transport tests share."""

import ssl

import pytest
import trustme

from tests.replay.site import Reply, form, page, slow

AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1", "bank.test", key_type=trustme.KeyType.RSA)
# The browser trusts this one by itself, as it would a public authority's.
PUBLIC = trustme.CA().issue_cert("127.0.0.1", "bank.test", key_type=trustme.KeyType.RSA)
PAGES = {
    "/": page("Pay", form("/commit", "<input name=a value=5>", "Send")),
    "/commit": page("Posted"),
    "/tick": slow("1", 0.05),
}
DROP = Reply(hang_up=True)
CLOSE = {"Connection": "close"}
CLOSING = {"/": Reply(PAGES["/"], headers=CLOSE), "/favicon.ico": Reply("", 404, CLOSE)}
WARM_UP = "Promise.all([1, 2, 3, 4].map(n => fetch('/tick?' + n).then(r => r.text())))"
POST = "fetch('/commit', {method: 'POST', body: 'a=5'}).then(r => r.text(), () => 'failed')"
plain = pytest.mark.parametrize("wire", ["plain"], indirect=True)
secure = pytest.mark.parametrize("wire", ["tls", "ca_file"], indirect=True)


def served(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


def posts_once(site, at):
    assert (at.submit(), len(site.hits("/commit")), at.traffic.write_left) == ("Posted", 1, True)
