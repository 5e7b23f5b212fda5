// What one element is: its role, name, value and states.

const FLAG = {
  disabled: 1, checked: 2, strong: 4, password: 8, submit: 16, readonly: 32,
  guessedRole: 64, opensOnHover: 128, header: 256, required: 512, part: 1024, paired: 2048, footer: 4096,
  alarming: 8192, struck: 16384,
};
const UNSEEN = new Set(["SCRIPT", "STYLE", "NOSCRIPT", "TEMPLATE", "HEAD", "NOFRAMES", "IFRAME", "FRAME", "OBJECT", "svg"]);
const INPUT_ROLES = {
  submit: "button", button: "button", reset: "button", image: "button",
  checkbox: "checkbox", radio: "radio", file: "file",
};
const ARIA_ROLES = {
  button: "button", link: "link", menuitem: "button", tab: "button", treeitem: "button", option: "button",
  checkbox: "checkbox", switch: "checkbox", radio: "radio",
};
const CONTROLS = "a[href],button,input:not([type=hidden]),select,textarea,[onclick],[role=button],[role=link]";
const VACANCIES = "span,div,p,dd,output,b,font";
const LONGEST_GUESSED_NAME = 80;
const CLIPPED_AWAY = /^(rect\([01]px, [01]px, [01]px, [01]px\)|inset\((50|100)%\)|circle\(0(px|%)?\))$/;
const FLATTENED = /^matrix\((0, 0,|[^,]+, 0, 0, 0,)/;
const SIGN = /^"(\s*([-+()$€£\u2212\u2013]+|CR|DR)\s*)"$/;
const SAMPLE = 200;
const FAR = 500; // pixels
const VISIBLE = { visibilityProperty: true, opacityProperty: true };

const UNTIDY = /[^\S ]|  |[\u00ad\u200b]/;
const squeeze = (text) => (UNTIDY.test(text) ? text.replace(/[\u00ad\u200b]/g, "").replace(/\s+/g, " ") : text).trim();

function childrenOf(element) {
  const root = shadowOf(element);
  if (root) {
    watchRoot(root);
    return root.childNodes;
  }
  const assigned = element.tagName === "SLOT" ? element.assignedNodes() : [];
  return assigned.length > 0 ? assigned : element.childNodes;
}

function isHidden(element, style) {
  if (style.display === "contents") return false;
  if (!element.checkVisibility(VISIBLE) || style.contentVisibility === "hidden") return true;
  if (style.filter === "opacity(0)") return true;
  const placed = style.position === "absolute" || style.position === "fixed";
  if (CLIPPED_AWAY.test(style.clipPath) || (placed && CLIPPED_AWAY.test(style.clip))) return true;
  const moved = style.position !== "static" || style.transform !== "none" || style.marginLeft.startsWith("-");
  const clips = style.overflow !== "visible" && element !== document.body;
  if (!moved && !clips) return false;
  const box = element.getBoundingClientRect();
  if ((clips || FLATTENED.test(style.transform)) && (box.width <= 1 || box.height <= 1)) {
    return element.hasChildNodes() || !element.matches(VACANCIES);
  }
  if (style.position === "fixed" && box.left >= innerWidth) return true;
  // What is only scrolled away is still on the screen, so the element's own offset must have put it there.
  const [shiftX, shiftY] = style.transform.match(/-?[\d.]+/g)?.slice(4) || [];
  const backwards = (...offsets) => offsets.some((offset) => parseFloat(offset) < 0);
  return (
    (box.right + scrollX <= 0 && backwards(style.left, style.marginLeft, shiftX)) ||
    (box.bottom + scrollY <= 0 && backwards(style.top, shiftY))
  );
}

// These hide an element's own text. A child can undo them.
function hidesText(element, style) {
  const clear = /^rgba\(.*, 0\)$/.test(style.color) && style.backgroundClip !== "text";
  const folded = element.tagName === "DETAILS" && !element.open;
  return clear || folded || parseFloat(style.fontSize) < 1 || parseFloat(style.textIndent) < -FAR;
}

// A style sheet can be what makes an amount negative. Asking is slow, so on a long page an element
// is passed over if others of its tag and class have had no sign.
const unsigned = new native.Map();

function drawnSigns(element) {
  const key = `${element.tagName}.${element.className}`;
  const times = unsigned.get(key) || 0;
  if (times > SAMPLE) return ["", ""];
  const signs = ["::before", "::after"].map((side) => SIGN.exec(getComputedStyle(element, side).content)?.[1] || "");
  unsigned.set(key, signs.some(Boolean) ? -Infinity : times + 1);
  return signs;
}

function visibleText(element) {
  let text = "";
  let ornaments = "";
  for (const child of childrenOf(element)) {
    if (child.nodeType === Node.TEXT_NODE) text += child.data;
    if (child.nodeType !== Node.ELEMENT_NODE || child.matches("select,textarea")) continue;
    if (child.matches(TREE_PARTS) && element.closest("[role=treeitem]")) continue;
    if (UNSEEN.has(child.tagName) && child.tagName !== "svg") continue;
    const style = getComputedStyle(child);
    if (child.tagName === "BR") text += " ";
    else if (isHidden(child, style)) continue;
    else if (child.ariaHidden === "true") ornaments += child.textContent;
    else if (child.ariaLabel && !child.matches("input")) text += ` ${child.ariaLabel} `;
    else if (child.tagName === "svg") text += ` ${child.querySelector("title")?.textContent || ""} `;
    else if (child.tagName === "IMG") text += ` ${child.alt || child.title} `;
    else text += style.display === "inline" ? visibleText(child) : ` ${visibleText(child)} `;
  }
  return text.trim() || element.title ? text : text + ornaments;
}

// A header's own words, without what its icons and sort controls are called.
function wordsOf(element) {
  let text = "";
  for (const child of childrenOf(element)) {
    if (child.nodeType === Node.TEXT_NODE) text += child.data;
    if (child.nodeType !== Node.ELEMENT_NODE || UNSEEN.has(child.tagName) || child.matches("select,textarea")) continue;
    const style = getComputedStyle(child);
    const words = isHidden(child, style) || child.ariaHidden === "true" || hidesText(child, style) ? "" : wordsOf(child);
    if (/[\p{L}\p{N}#%]/u.test(words) || !child.matches(CONTROLS)) text += style.display === "inline" && words ? words : ` ${words} `;
  }
  return text;
}

function declaredRole(element) {
  const aria = ARIA_ROLES[element.getAttribute("role")];
  switch (element.tagName) {
    case "INPUT": return INPUT_ROLES[element.type] || "textbox";
    case "TEXTAREA": return "textbox";
    case "SELECT": return "combobox";
    case "BUTTON": case "SUMMARY": return aria || "button";
    case "A": return aria || (element.hasAttribute("href") ? "link" : undefined);
    default: return aria;
  }
}

const isClickable = (element) =>
  element.hasAttributes() || listeners.has(element)
    ? handles(element, "click") || handles(element, "mousedown")
    : Boolean(element.onclick || element.onmousedown);

// A handler on a large container is delegation, and says nothing about the container itself.
function actsAsButton(element, style) {
  if (element.tagName === "LABEL" || element.tagName === "FORM") return false;
  if (isItem(element)) return !element.querySelector(CONTROLS) && element.textContent.trim() !== "";
  const pointer = style.cursor === "pointer" && !element.firstElementChild && element.textContent.trim() !== "";
  if (!pointer && !isClickable(element)) return isBareIcon(element, style);
  if (style.cursor.endsWith("resize") || element.querySelector("[role=columnheader],[role=tree],[role=treeitem]")) return false;
  if (element.matches("ul,ol") || wrapsMany(element) || hasItems(element) || [...element.querySelectorAll(DRAWN)].some(isShown)) return false;
  return squeeze(element.textContent).length <= LONGEST_GUESSED_NAME && !element.querySelector(CONTROLS);
}

function ariaName(element) {
  const ids = element.getAttribute("aria-labelledby");
  const root = element.getRootNode();
  const labelled = ids && ids.split(/\s+/).map((id) => root.getElementById(id)?.textContent || "").join(" ");
  return squeeze(labelled || "") || squeeze(element.getAttribute("aria-label") || "");
}

function nameOf(element, role) {
  const given = ariaName(element) || (element.labels && squeeze([...element.labels].map(visibleText).join(" ")));
  if (given) return given;
  let own = "";
  if (element.tagName === "INPUT" && role === "button") {
    const fallback = { submit: "Submit", reset: "Reset", image: element.title || "Submit" }[element.type];
    own = (element.type === "image" && element.alt) || element.value || fallback || "";
  } else if (element.tagName === "IMG") own = element.alt;
  else if (!element.matches("input,select,textarea")) own = visibleText(element);
  return squeeze(own) || squeeze(element.title || element.getAttribute("placeholder") || "");
}

function formOf(element, forms) {
  if (!element.form) return undefined;
  if (!forms.includes(element.form)) forms.push(element.form);
  return forms.indexOf(element.form);
}

function describeControl(element, role, forms) {
  let flags = 0;
  let value = "";
  const extra = { form: formOf(element, forms) };
  if (element.closest(":disabled:not(fieldset),[aria-disabled=true],[inert]")) flags |= FLAG.disabled;
  if (element.readOnly) flags |= FLAG.readonly;
  if (element.required) flags |= FLAG.required;
  if (element.checked || element.getAttribute("aria-checked") === "true") flags |= FLAG.checked;
  const charset = element.form?.getAttribute("accept-charset")?.split(/[ ,]/)[0] || document.characterSet;
  if (!/^utf-?8$/i.test(charset)) extra.charset = charset;
  if (element.form && role !== "button" && /^post$/i.test(element.form.getAttribute("method"))) extra.posts = true;
  if (element.form && role === "button") {
    if (element.type === "submit" || element.type === "image") flags |= FLAG.submit;
    extra.method = (element.getAttribute("formmethod") || element.form.getAttribute("method") || "get").toLowerCase();
  }
  if (element.type === "password" && role === "textbox") {
    flags |= FLAG.password;
    value = element.value ? "•••" : "";
  } else if (role === "textbox") value = element.value;
  else if (role === "file") value = [...element.files].map((file) => file.name).join(", ");
  else if (role === "combobox") {
    value = [...element.selectedOptions].map((option) => squeeze(option.label)).join(", ");
    extra.options = [...element.options].map((option) => (option.disabled ? "" : squeeze(option.label)));
    const values = [...element.options].map((option) => option.value);
    if (values.some((each, at) => each !== extra.options[at])) extra.values = values;
  } else if (element.tagName === "INPUT" && (role === "radio" || role === "checkbox")) extra.sends = element.value;
  else if (role === "link") extra.href = element.href;
  // A suggestion keeps the value that picking it will send.
  const data = (element.matches("li,[role=option]") || isItem(element)) && Object.values(element.dataset);
  if (data.length === 1) extra.sends = data[0];
  if (["date", "time", "datetime-local"].includes(element.type)) extra.iso = true;
  noteHowItIsSet(element, role, extra);
  const field = element.getAttribute("name");
  if (field && element.form !== undefined) extra.css = `${element.localName}[name="${field}"]`;
  if (element.hasAttribute("data-tool")) extra.tool = element.getAttribute("data-tool");
  const name = nameOf(element, role);
  if (!name && (role === "button" || role === "link")) extra.marks = marksOf(element);
  if (element.getAttribute("aria-selected") === "true" && element.matches("[role=tab],[role=treeitem]")) extra.selected = true;
  if (extra.marks && !declaredRole(element) && (element.tagName === "svg" || !isClickable(element))) extra.ornament = true;
  if (isTreeItem(element)) extra.tree = true;
  Object.assign(extra, { expanded: isExpanded(element), takes: gesturesOf(element, 1) });
  return { name, value, flags, extra };
}
