// Tells the live view what a person is pointing at or typing into.

const SECRET_FIELDS = "input[type=password],input[autocomplete=one-time-code]";

const forAPerson = {
  // What a person is about to use: the node that `target` is in, or with null the one that has the focus.
  // The nodes come along unless the caller has this revision already.
  nodeAt(target, known) {
    if (work.dirty || mutations.takeRecords().length > 0) observe();
    let element = target ? (target instanceof Element ? target : target.parentElement) : document.activeElement;
    while (!target && element && shadowOf(element)?.activeElement) element = shadowOf(element).activeElement;
    const secret = Boolean(element?.matches(SECRET_FIELDS));
    let index = -1;
    while (element && (index = seen.elements.lastIndexOf(element)) < 0) {
      element = element.parentElement || element.getRootNode().host;
    }
    Object.assign(aimed, { element: null, missed: false });
    Object.assign(work, { actedOn: true, dirty: true });
    const picker = element?.tagName === "SELECT" && !element.multiple && element.size <= 1;
    const options = picker ? [...element.options].map((option) => (option.disabled ? null : squeeze(option.label))) : null;
    return { index, secret, options, nodes: known === seen.revision ? null : seen.json };
  },

  holdsFocus: () => document.hasFocus() && !document.activeElement?.matches("frame,iframe"),

  secrets: () => seen.elements.filter((each) => each.matches(SECRET_FIELDS) && each.value).map((each) => each.value),
};
