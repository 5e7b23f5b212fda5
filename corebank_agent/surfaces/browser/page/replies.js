// Tells a reply that reports an error from an answer. Most RPC protocols send both with HTTP 200, and a page
// that does not look goes on showing the last record, or says "Saved".

const LONGEST_ERROR = 65536; // bytes; a stack trace fits
const XML_FAULT = /<methodResponse>\s*<fault>|<([\w.-]+:)?Body\b[^>]*>\s*<([\w.-]+:)?Fault\b|<partial-response\b[^>]*>\s*<error>/;
const POSTBACK_FAULT = /^(\d+\|#\|\|\d+\|)?\d+\|error\|/;

const isGiven = (value) => (typeof value === "object" ? Object.keys(value ?? {}).length > 0 : Boolean(value) && value !== "0");

// Only the envelope is looked at, since a record within it may well describe something that failed.
function reportsAnError(message, isOutermost = true) {
  if (Array.isArray(message)) {
    const isOfABatch = (each) => each?.jsonrpc || each?.tid || (each?.errors && "data" in each);
    return message.some((each) => isOfABatch(each) && reportsAnError(each));
  }
  if (typeof message !== "object" || message === null) return false;
  return Object.entries(message).some(([name, value]) => {
    const key = name.toLowerCase();
    if (key === "success" || key === "ok") return /^(false|0)$/i.test(value);
    if (key === "error" || key === "errors") return isGiven(value);
    if (typeof value === "string" && ["status", "result", "type"].includes(key)) return /^(error|fail|exception)$/i.test(value);
    return isOutermost && (key === "result" || key === "d") && reportsAnError(value, false);
  });
}

// `body` is the reply's bytes or text, or the JSON that the browser has parsed.
function isErrorReply(body) {
  if ((body?.byteLength ?? body?.length) > LONGEST_ERROR) return false;
  try {
    const text = body instanceof ArrayBuffer ? new TextDecoder().decode(body) : body;
    if (typeof text !== "string") return reportsAnError(text);
    return XML_FAULT.test(text) || POSTBACK_FAULT.test(text) || reportsAnError(JSON.parse(text));
  } catch {
    return false; // it is no JSON
  }
}
