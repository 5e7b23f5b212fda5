"""Widgets that get in the way: a list that fades out, and one that leaves out what has been chosen."""

import pytest

from tests.fields.forms import form_page, served

pytestmark = pytest.mark.browser

FADING = """
payee.oninput = () => found.innerHTML = `<li role=option>${payee.value}<li role=option>${payee.value} Works`;
found.onclick = ({target}) => {
  payee.value = pid.value = target.textContent;
  found.animate({opacity: 0}, 400).onfinish = () => found.innerHTML = '';
  found.querySelectorAll('li').forEach((each) => each.style.opacity = 0);
};
"""
CHIPS = """
const list = document.body.appendChild(document.createElement('ul'));
function draw(open) {
  const options = [...tags.options];
  chips.textContent = options.filter((each) => each.selected).map((each) => each.text).join(' ');
  const left = options.filter((each) => open && !each.selected && each.text.includes(box.value));
  list.innerHTML = left.map((each) => `<li role=option>${each.text}`).join('');
}
box.onclick = box.oninput = () => draw(true);
box.onkeydown = ({key}) => {
  if (key == 'Backspace' && !box.value && tags.value) [...tags.selectedOptions].at(-1).selected = false;
  draw(key != 'Escape');
};
list.onclick = ({target}) => {
  [...tags.options].find((each) => each.text == target.textContent).selected = true;
  draw(true);
};
draw(false);
"""


def test_a_field_under_a_list_that_is_fading_out_is_waited_for(bench):
    found = "<ul id=found style='position: absolute; margin: 0; padding: 0; width: 20em'></ul>"
    rows = {"Payee": f"<input id=payee><input type=hidden id=pid name=pid>{found}"}
    with served(bench, "fading", form_page(rows, FADING)) as form:
        form.discover({"payee": "Alder Gas"}, ("type", "Payee", "{payee}"))
        assert form.save(payee="Birch Water") == {"pid": "Birch Water", "account": "1003"}


def test_a_choice_that_the_list_leaves_out_is_kept_or_erased(bench):
    select = (
        "<select id=tags name=tags multiple hidden><option selected>Late<option>Fee<option>Fraud</select>"
    )
    rows = {"Tags": f"{select}<div><span id=chips></span><input id=box role=combobox></div>"}
    with served(bench, "chips", form_page(rows, CHIPS)) as form:
        form.discover({"tags": "Late, Fee"}, ("select", "Tags", "{tags}"))
        assert form.save(tags="Fraud, Fee") == {"tags": "Fee|Fraud", "account": "1003"}
