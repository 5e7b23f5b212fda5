// Paints over secrets and personal data, for screenshots and the live view.

let masks = [];

const masking = {
  // Hides this document from the live view, for good.
  cover() {
    document.documentElement.animate([{ opacity: 0 }, { opacity: 0 }], { fill: "forwards" });
  },

  // Paints over the given nodes for a picture, or over the whole document if they are not known.
  mask(indexes, revision) {
    const paint = { background: "#000", color: "#000", filter: "brightness(0)" };
    const hidden = indexes && revision === seen.revision ? indexes.map((index) => seen.elements[index]) : [document.documentElement];
    masks = hidden.filter(Boolean).map((element) => element.animate([paint, paint], { duration: 1e9 }));
  },

  unmask() {
    for (const mask of masks) mask.cancel();
  },
};
