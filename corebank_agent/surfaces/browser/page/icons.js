// What tells a control with no name from others: what it draws, and what the page calls it.
// Each mark is "kind:text". Which of them a target goes by is not decided here.

const MOST_ICON_PARTS = 6;
const LONGEST_MARK = 80;
const ICON_PIXELS = 16;

function digest(values) {
  let sum = 0x811c9dc5;
  for (const value of values) sum = Math.imul(sum ^ (value.codePointAt?.(0) ?? value), 0x01000193);
  return (sum >>> 0).toString(16);
}

// An image's file, without the folder and the query, which change with a theme or a release.
function fileOf(address) {
  if (address.startsWith("data:")) return digest(address);
  const url = URL.parse(address, document.baseURI);
  if (!url || url.protocol === "blob:") return "";
  const file = url.pathname.split("/").pop();
  return /\.(gif|png|jpe?g|svg|ico|bmp|webp)$/i.test(file) ? file : file + steadyQuery(url);
}

// An image that a script made has a new address each time, so only its pixels identify it.
const pixelDigests = new native.Map();
on(document, "load", (event) => event.target.currentSrc?.startsWith("blob:") && touch());

function pixelsOf(image) {
  if (!image.complete || !image.naturalWidth) return "";
  if (!pixelDigests.has(image.src)) {
    const canvas = new OffscreenCanvas(ICON_PIXELS, ICON_PIXELS).getContext("2d");
    canvas.drawImage(image, 0, 0, ICON_PIXELS, ICON_PIXELS);
    let pixels = "";
    try {
      pixels = digest(canvas.getImageData(0, 0, ICON_PIXELS, ICON_PIXELS).data);
    } catch (error) {
      if (error.name !== "SecurityError") throw error;
    }
    pixelDigests.set(image.src, pixels);
  }
  return pixelDigests.get(image.src);
}

function drawnByStyle(style) {
  const glyph = /^"(.+)"/.exec(style.content)?.[1].trim();
  if (glyph) return `glyph:${[...glyph].map((each) => each.codePointAt(0).toString(16)).join(" ")}`;
  for (const [image, position] of [[style.backgroundImage, style.backgroundPosition], [style.maskImage, style.maskPosition], [style.content, ""]]) {
    const address = /url\("(.+?)"\)/.exec(image)?.[1];
    if (address) return `image:${fileOf(address)}${/-\d/.test(position) ? ` ${position}` : ""}`;
  }
  return "";
}

function pictureOf(element) {
  if (element.tagName === "svg") {
    const used = element.querySelector("use")?.href.baseVal.split("#").pop();
    const outline = (part) => part.getAttribute("d") || part.getAttribute("points") || part.tagName;
    return `shape:${used || digest([...element.querySelectorAll("*")].map(outline).join())}`;
  }
  if (element.tagName === "IMG" && element.src.startsWith("blob:")) return pixelsOf(element) && `image:${pixelsOf(element)}`;
  // A sprite is often the background of an image that is itself blank.
  const styled = ["::before", "::after", null].map((side) => drawnByStyle(getComputedStyle(element, side))).find(Boolean);
  return styled || (element.tagName === "IMG" && element.src ? `image:${fileOf(element.src)}` : "");
}

function marksOf(element) {
  const inner = [...element.querySelectorAll(":not(svg *)")].slice(0, MOST_ICON_PARTS);
  const parts = [element, ...inner.filter((part) => part.checkVisibility(VISIBLE))];
  const script = element.getAttribute("onclick") || /^javascript:(.*)/.exec(element.getAttribute("href"))?.[1] || "";
  const call = /([\w$.]+)\s*\(\s*(?:['"]([\w$]+)['"])?/.exec(script);
  const called = [
    ["id", element.id],
    ["name", element.getAttribute("name")],
    ["handler", call?.slice(1).join(" ").trim()],
    ["link", /^http/.test(element.href) && !element.getAttribute("href").startsWith("#") && element.pathname],
    ...Object.entries(element.dataset).filter(([, value]) => /^[a-z][\w-]*$/.test(value)).map(([key, value]) => ["data", `${key} ${value}`]),
    ...parts.map((part) => ["class", [...part.classList].sort().join(" ")]),
  ];
  const marks = [
    ...parts.map((part) => part.title && `title:${squeeze(part.title)}`),
    ...parts.map(pictureOf),
    // A number in a name counts rows or controls, so it is a position.
    ...called.map(([kind, text]) => text && `${kind}:${text.replace(/\d+/g, "*")}`),
  ];
  return [...new Set(marks.filter(Boolean).map((mark) => mark.slice(0, LONGEST_MARK)))];
}

// With its handler on some container, only the pointer shows that a bare picture is a control.
function isBareIcon(element, style) {
  if (style.cursor !== "pointer" || element.alt || element.textContent.trim() || element.querySelector(CONTROLS)) return false;
  if (!element.parentElement || getComputedStyle(element.parentElement).cursor === "pointer") return false;
  return [element, ...element.children].some(pictureOf);
}
