"""Each kind of widget in a real library, from Debian's packages, found by the `local` planner."""

import json
import mimetypes
from pathlib import Path

import pytest

from corebank_agent.discovery.planners.local.planner import LocalPlanner
from tests.fields.forms import form_page, served
from tests.replay.site import Reply

pytestmark = [pytest.mark.browser, pytest.mark.campaign]

LIBRARIES = Path("/usr/share/javascript")
JQUERY = "jquery/jquery.min.js"
JQUERY_UI = (JQUERY, "jquery-ui/jquery-ui.min.js", "jquery-ui/themes/base/jquery-ui.min.css")
SELECT2 = (JQUERY, "select2.js/select2.min.js", "select2.js/select2.min.css")
OLD_JQUERY = "<script>if (window.jQuery) jQuery.browser = {}</script>"  # meioMask needs it
PAYEES = {"P1": "Alder Gas", "P2": "Birch Water Works", "P3": "Birch Water", "P4": "Twin", "P5": "Twin"}
OPTIONS = "".join(f"<option value={key}>{name}" for key, name in PAYEES.items())
A_DATE = {"due_date": {"type": "date", "example": "2027-03-12"}}


class Files(dict):
    """Pages, with the libraries' files under /lib/."""

    def get(self, path, default=None):
        file = LIBRARIES / path.removeprefix("/lib/")
        if not (path.startswith("/lib/") and file.is_file()):
            return super().get(path, default)
        kind = mimetypes.guess_type(file.name)[0] or "text/plain"
        return Reply(file.read_bytes().decode("latin-1"), headers={"Content-Type": kind}, encoding="latin-1")


def payees(asked):
    found = [
        {"id": key, "text": name, "label": name} for key, name in PAYEES.items() if asked["term"] in name
    ]
    return Reply(json.dumps(found), headers={"Content-Type": "application/json"})


@pytest.fixture
def found(bench, request):
    def discover(files, rows, script, inputs):
        if missing := [each for each in files if not (LIBRARIES / each).is_file()]:
            pytest.skip(f"{missing[0]} is not installed.")
        tags = {"css": "<link rel=stylesheet href=/lib/{}>", "js": "<script src=/lib/{}></script>"}
        head = "".join(tags[each.rpartition(".")[2]].format(each) + OLD_JQUERY for each in files)
        serving = served(bench, request.node.name, form_page(rows, script, head), {"/payees": payees})
        form = serving.__enter__()
        request.addfinalizer(lambda: serving.__exit__(None, None, None))
        form.site.pages = Files(form.site.pages)
        result = bench._discovery(form.task(inputs), form.site.url, LocalPlanner())
        assert result.status == "success", result.error
        return form

    return discover


def test_jquery_ui_autocomplete(found):
    rows = {"Payee": "<input id=payee><input type=hidden id=pid name=pid value=P2>"}
    script = "$('#payee').autocomplete({source: '/payees', select: (_, ui) => { pid.value = ui.item.id }})"
    form = found(JQUERY_UI, rows, script, {"payee": "Alder Gas"})
    assert form.save(payee="Birch Water")["pid"] == "P3"
    assert form.save(payee="Twin") == "target_ambiguous"
    assert form.save(payee="Birch") == "option_not_found"


def test_jquery_ui_datepicker(found):
    rows = {"Due_Date": "<input id=due name=due readonly value=03/01/2027>"}
    form = found(JQUERY_UI, rows, "$('#due').datepicker({minDate: '11/10/2026'})", A_DATE)
    assert form.save(due_date="2028-02-29")["due"] == "02/29/2028"
    assert form.save(due_date="2026-12-31")["due"] == "12/31/2026"
    assert form.save(due_date="2026-10-01") == "option_not_found"
    assert form.save(due_date="2026-11-09") == "option_not_found"


def test_jquery_ui_datepicker_in_russian_behind_a_button(found):
    rows = {"Due_Date": "<input id=due name=due readonly value=2027-03-01>"}
    script = """$('#due').datepicker({showOn: 'button', dateFormat: 'yy-mm-dd', changeYear: true,
      showWeek: true, showOtherMonths: true, selectOtherMonths: true, showButtonPanel: true})"""
    form = found((*JQUERY_UI, "jquery-ui/ui/i18n/datepicker-ru.js"), rows, script, A_DATE)
    assert form.save(due_date="2019-01-31")["due"] == "2019-01-31"


def test_jquery_ui_datepicker_on_a_box_that_is_typed_into(found):
    form = found(JQUERY_UI, {"Due_Date": "<input id=due name=due>"}, "$('#due').datepicker()", A_DATE)
    assert form.save(due_date="1980-07-04")["due"] == "07/04/1980"


def test_select2(found):
    rows = {"Payee": f"<select name=pid style=width:200px><option>{OPTIONS}</select>"}
    form = found(SELECT2, rows, "$('select').select2()", {"payee": "Alder Gas"})
    assert form.save(payee="Birch Water")["pid"] == "P3"
    assert form.save(payee="Twin") == "target_ambiguous"


def test_select2_that_fetches_its_options(found):
    script = """$('select').select2({minimumInputLength: 2,
      ajax: {url: '/payees', processResults: results => ({results})}})"""
    form = found(
        SELECT2, {"Payee": "<select name=pid style=width:200px></select>"}, script, {"payee": "Alder Gas"}
    )
    assert form.save(payee="Birch Water")["pid"] == "P3"
    assert form.save(payee="Cedar") == "option_not_found"


def test_select2_multiple(found):
    options = OPTIONS.replace("=P2", "=P2 selected")
    rows = {"Payees": f"<select name=pid multiple style=width:300px>{options}</select>"}
    form = found(SELECT2, rows, "$('select').select2()", {"payees": "Alder Gas"})
    assert form.save(payees="Birch Water, Alder Gas")["pid"] == "P1|P3"
    assert form.save(payees="Birch Water Works\nBirch Water")["pid"] == "P2|P3"


def test_ckeditor(found):
    rows = {"Note": "<textarea name=note>An old note</textarea>"}
    form = found(
        ["ckeditor/ckeditor.js"], rows, "CKEDITOR.replace('note', {versionCheck: false})", {"note": "Called"}
    )
    sent = form.save(note="Fee < 5 & <b>waived</b>\nCard was found")["note"]
    assert "".join(sent.split()) == "<p>Fee&lt;5&amp;&lt;b&gt;waived&lt;/b&gt;<br/>Cardwasfound</p>"


def test_meiomask(found):
    rows = {"Phone": "<input id=phone name=phone>", "Amount": "<input id=amount name=amount value=12.00>"}
    script = "$('#phone').setMask('(999) 999-9999'); $('#amount').setMask('decimal-us')"
    inputs = {"phone": "5550104477", "amount": {"type": "money", "example": "25.00"}}
    form = found((JQUERY, "jquery-meiomask/jquery.meiomask.min.js"), rows, script, inputs)
    sent = form.save(phone="555-010-9921", amount="1250.7")
    assert (sent["phone"], sent["amount"]) == ("(555) 010-9921", "1,250.70")
    assert form.save(phone="55501099217", amount="1") == "value_not_kept"
