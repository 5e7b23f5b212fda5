// Fields that a page draws itself: editors, combo boxes, and controls that hide behind their decoration.
// Each is one node, like the native control that it stands for. How to set it is not decided here.

const EDITABLE = "[contenteditable]:not([contenteditable=false])";
const OPENS_A_LIST = "[role=combobox],[aria-haspopup=listbox]";
const TEXT_INPUTS = "input:is(:not([type]),[type=text],[type=search])";
const DRAWN = `${EDITABLE},[role=combobox],[role=option]`;
const MANY_ITEMS = 12;
const SMALLEST_OVERLAY = 4; // pixels

const isShown = (element) => !isHidden(element, getComputedStyle(element));
const shownIn = (element, selector) => [element, ...element.querySelectorAll(selector)].filter((each) => each.matches(selector) && isShown(each));
const editedBody = (frame) => (frame.contentDocument?.body?.isContentEditable ? frame.contentDocument.body : null);
const isEditedFrame = (element) => element.tagName === "IFRAME" && Boolean(editedBody(element));

// The element that takes an editor's text: the editor itself, one inside it, or the body of its frame.
function editableIn(element) {
  if (element === document.body) return element;
  const found = shownIn(element, `${EDITABLE},iframe`).map((each) => (each.tagName === "IFRAME" ? editedBody(each) : each));
  return found.find(Boolean);
}

// All that a stand-in holds is one node, so a part of the page that merely has such a widget in it is none.
function standsFor(element, control) {
  if (!element || element.matches("input,select,textarea,label") || isShown(control)) return false;
  if (shownIn(element, "select[name],textarea[name],input[name],[type=submit]").length > 0) return false;
  return control.tagName === "TEXTAREA" ? isAnEditor(element) : drawsOptions(element, control);
}

function isAnEditor(element) {
  // An editor fills its frame some time after it has made it.
  for (const frame of element.querySelectorAll("iframe")) if (frame.contentDocument) watchRoot(frame.contentDocument);
  const editable = editableIn(element);
  if (!editable) return false;
  const area = editable.ownerDocument === document ? editable : editable.ownerDocument.defaultView.frameElement;
  const follows = (each) => area.compareDocumentPosition(each) === Node.DOCUMENT_POSITION_FOLLOWING;
  const commands = shownIn(element, "button").filter((each) => follows(each) && /^\D+$/.test(squeeze(each.textContent)));
  const foreign = shownIn(element, "input,h1,h2,h3,h4").filter((each) => !area.contains(each));
  return commands.length + foreign.length === 0;
}

function drawsOptions(element, select) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let face = "";
  while (walker.nextNode()) {
    const { data, parentElement } = walker.currentNode;
    if (!element.contains(parentElement.closest("li,[role=option],[role=listbox],select"))) face += data;
  }
  const chosen = [...select.selectedOptions].map((option) => squeeze(option.label));
  if (squeeze(face).length > chosen.join(", ").length + LONGEST_GUESSED_NAME) return false;
  if (shownIn(element, OPENS_A_LIST).length > 0) return true;
  const text = squeeze(element.textContent);
  const showsChoice = select.value ? chosen.every((label) => text.includes(label)) : element.querySelector("ul,ol");
  return Boolean(showsChoice) && [element, ...element.querySelectorAll("*")].some(isClickable);
}

const mayBack = (element) => element !== null && (element.tagName === "SELECT" || element.tagName === "TEXTAREA");

// The hidden control whose value a drawn one keeps. It is what the form sends.
function backingOf(element) {
  const [before, after] = [element.previousElementSibling, element.nextElementSibling];
  if (mayBack(before) && standsFor(element, before)) return before;
  if (mayBack(after) && standsFor(element, after) && !standsFor(after.nextElementSibling, after)) return after;
  const inner = element.hasAttribute("aria-haspopup") && element.querySelector("select");
  return inner && !isShown(inner) ? inner : null;
}

function drawnRole(element) {
  const backing = backingOf(element);
  if (backing) return backing.tagName === "SELECT" ? "combobox" : "textbox";
  if (element.tagName === "IFRAME") return editedBody(element) ? "textbox" : undefined;
  if ((element.hasAttribute("contenteditable") || element === document.body) && element.isContentEditable) return "textbox";
  const says = element.getAttribute("role") === "combobox" || element.getAttribute("aria-haspopup") === "listbox";
  return says && !element.matches("select") && shownIn(element, "input,textarea").length === 0 ? "combobox" : undefined;
}

// The open list of a combo box that keeps it among its own parts.
function listsWithin(element) {
  const floats = (each) => each.getAttribute("role") === "listbox" || /absolute|fixed/.test(getComputedStyle(each).position);
  const lists = [...element.querySelectorAll(":has(li,[role=option])")].filter((each) => floats(each) && isShown(each));
  return lists.filter((each) => !lists.some((outer) => outer !== each && outer.contains(each)));
}

// A transparent control that lies over its decoration still takes the clicks.
function isOverlay(control) {
  const box = control.getBoundingClientRect();
  const shown = control.checkVisibility({ visibilityProperty: true }) && isShown(control.parentElement);
  return shown && Math.min(box.width, box.height) > SMALLEST_OVERLAY && getComputedStyle(control).opacity === "0";
}

// What a person clicks to use a control that cannot be seen.
function triggerOf(control) {
  if (!control.parentElement || isOverlay(control)) return control.parentElement && control;
  if (control.type !== "file") return null;
  const isTrigger = (each) => each && isShown(each) && each.type !== "submit" && isClickable(each);
  const near = [control.nextElementSibling, control.previousElementSibling, control.parentElement];
  return [...control.labels].find(isShown) || near.find(isTrigger);
}

function hiddenRole(element) {
  if (element.tagName === "INPUT") return element.type === "file" && triggerOf(element) ? "file" : undefined;
  const bare = element.tagName === "SELECT" && !standsFor(element.nextElementSibling, element);
  return bare && triggerOf(element) ? "combobox" : undefined;
}

// One handler can serve all the items of a list. Such a list is not a button, and each item is.
function hasItems(element) {
  if (element.childElementCount < 2 || !isClickable(element)) return false;
  const inline = element.getAttribute("onclick") ?? element.getAttribute("onmousedown");
  if (inline !== null && !/\bevent\b/.test(inline)) return false;
  const [first, ...rest] = element.children;
  const keys = (each) => Object.keys(each.dataset || {}).join();
  const alike = (each) => each.tagName === first.tagName && each.classList[0] === first.classList[0] && keys(each) === keys(first);
  const style = getComputedStyle(element);
  const isOneCard = style.cursor === "pointer" && style.position !== "absolute" && !keys(first);
  return !isOneCard && !getComputedStyle(first).display.startsWith("inline") && rest.every(alike);
}

const wrapsAList = (element) =>
  element.childElementCount === 1 &&
  element.firstElementChild.matches("ul,ol") &&
  element.textContent.trim() === element.firstElementChild.textContent.trim();

// A list, or a run of like things such as a calendar's days, however deep it is wrapped.
function wrapsMany(element) {
  let box = element;
  while (box.childElementCount === 1) box = box.firstElementChild;
  const worded = [...box.children].filter((each) => each.tagName === box.firstElementChild.tagName && each.textContent.trim());
  return worded.length >= MANY_ITEMS || wrapsAList(element);
}

function isItem(element) {
  const list = element.parentElement;
  if (!list || list === document.body) return false;
  if (element.tagName !== "LI") return isClickable(list) && hasItems(list);
  return isClickable(list) || (list.parentElement !== document.body && wrapsAList(list.parentElement || list) && isClickable(list.parentElement));
}

// The name of a combo box often ends with its present value, which is left out.
function labelOfDrawn(element, backing) {
  const ids = (element.getAttribute("aria-labelledby") || "").split(/\s+/);
  const outside = ids.map((id) => element.getRootNode().getElementById(id)).filter((each) => each && !element.contains(each));
  const labels = [...(backing?.labels || element.labels || []), ...outside];
  const own = squeeze(visibleText(element));
  const said = labels.length > 0 ? squeeze(visibleText(labels[0])) : "";
  const name = own && labels[0]?.contains(element) ? squeeze(said.replace(own, "")) : said;
  return name || (backing && nameOf(backing, "textbox")) || squeeze(element.ariaLabel || "");
}

function describeDrawn(element, role, forms) {
  const backing = backingOf(element);
  const form = formOf({ form: element.closest("form") }, forms);
  const control = backing ? describeControl(backing, role, forms) : { value: "", flags: 0, extra: { form } };
  const { extra } = control;
  delete extra.listens;
  if (/^post$/i.test(element.closest("form")?.getAttribute("method"))) extra.posts = true;
  if (element.closest(":disabled:not(fieldset),[aria-disabled=true],[inert]")) control.flags |= FLAG.disabled;
  control.name = labelOfDrawn(element, backing);
  extra.drawn = true;
  if (role === "combobox") {
    const face = shownIn(element, `${OPENS_A_LIST},button,a`)[0] || element;
    extra.face = listsWithin(face).length > 0 ? "" : nameOf(face, "button");
    if (shownIn(element, TEXT_INPUTS).length > 0) extra.searches = true;
    if (backing) return control;
    const whole = squeeze(visibleText(element));
    control.value = listsWithin(element).reduce((text, list) => squeeze(text.replace(squeeze(visibleText(list)), "")), whole);
    extra.options = [];
    return control;
  }
  const editable = editableIn(element);
  watchRoot(editable.ownerDocument);
  control.value = editable.innerText.replaceAll("\u00a0", " ").replace(/[\u200b\u2060\ufeff]/g, "").trim();
  control.name ||= squeeze(element.title || editable.getAttribute("aria-placeholder") || "");
  extra.lines = true;
  return control;
}

function isIcon(element) {
  const isControl = (each) => each.matches("a,[type=button]") || (each.type === undefined && isClickable(each));
  return !LETTER.test(element.textContent + (element.value || "")) && shownIn(element, "*").some(isControl);
}

// What a native control tells of how it is set.
function noteHowItIsSet(element, role, extra) {
  if (role === "combobox" && element.multiple) extra.chosen = [...element.selectedOptions].map((option) => squeeze(option.label));
  else if (role === "file" && !isShown(element)) extra.drawn = true;
  else if (role === "textbox") {
    const after = element.nextElementSibling;
    if (element.tagName === "TEXTAREA") extra.lines = true;
    else if (after?.type === "hidden" || element.previousElementSibling?.type === "hidden") extra.keyed = true;
    if (["keydown", "keypress", "input"].some((type) => handles(element, type))) extra.listens = true;
    if (!element.readOnly) return;
    const reacts = isClickable(element) || handles(element, "focus") || handles(element, "focusin");
    if (reacts || element.matches(`${OPENS_A_LIST},[aria-haspopup]`)) extra.opens = "itself";
    else if (after && isIcon(after)) extra.opens = "beside";
  } else if (role === "button" || role === "link") {
    if (element.getAttribute("role") === "option" && element.closest("[aria-multiselectable=true]")) {
      extra.ticked = element.ariaSelected === "true";
    }
    // A day of a calendar is often named by its whole date.
    if (element.ariaLabel && /^\s*\d\d?\s*$/.test(element.textContent)) extra.day = squeeze(element.textContent);
  }
}

// The part of a field that a gesture is aimed at, where that is not the field's own element.
function partToAim(element, how) {
  if (how === "upload" && element.type === "file" && !isShown(element)) return triggerOf(element) || element;
  const role = drawnRole(element);
  if (role === "combobox") return shownIn(element, TEXT_INPUTS)[0] || shownIn(element, `${OPENS_A_LIST},button,a`)[0] || element;
  if (role !== "textbox") return element;
  const editable = editableIn(element);
  return editable.ownerDocument === document ? editable : editable.ownerDocument.defaultView.frameElement;
}

function selectText(element) {
  if (element.tagName === "IFRAME") editedBody(element).focus();
  else element.select?.();
}

// The hidden fields near a field, the nearest first. Picking a suggestion often sets one of them.
function hiddenNear(revision, index) {
  if (revision !== seen.revision) return null;
  const found = new Set();
  for (let box = seen.elements[index]; box; box = box.tagName === "FORM" ? null : box.parentElement) {
    for (const each of box.querySelectorAll("input[type=hidden]")) found.add(each);
  }
  return { hidden: [...found].map((each) => [each.name || each.id, each.value]) };
}

// Each key starts a type-ahead's timer again, which must not be taken for a timer that repeats by itself.
on(window, "keydown", (event) => event.isTrusted && work.ended.clear());
on(window, "animationend", touch);
on(document, "load", (event) => event.target.tagName === "IFRAME" && editedBody(event.target) && touch());
