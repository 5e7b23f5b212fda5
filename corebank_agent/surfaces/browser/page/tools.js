// Actions that the page declares, through the bind script or the browser's WebMCP.

const modelContext = () => document.modelContext || navigator.modelContext;
let activityRead = 0;
let watchingTools = false;

async function browserTools() {
  const context = modelContext();
  if (!context || !context.getTools) return [];
  if (!watchingTools && context.addEventListener) on(context, "toolchange", touch);
  watchingTools = true;
  const tools = await context.getTools().catch(() => []);
  return tools.filter((tool) => !tool.window || tool.window === window);
}

function consequenceOf({ consequentialHint, readOnlyHint }) {
  if (consequentialHint) return "irreversible";
  return readOnlyHint ? "read" : null;
}

async function declaredTools() {
  if (window.corebankActions) return window.corebankActions.offers();
  return (await browserTools()).map((tool) => ({
    name: tool.name,
    description: tool.description,
    inputSchema: typeof tool.inputSchema === "string" ? JSON.parse(tool.inputSchema || "{}") : tool.inputSchema || {},
    consequence: consequenceOf(tool.annotations || {}),
    version: null,
  }));
}

function newActivity() {
  const rows = window.corebankActions ? window.corebankActions.activity().filter((row) => row.seq > activityRead) : [];
  if (rows.length > 0) activityRead = rows.at(-1).seq;
  return rows;
}

async function callTool(name, args, version) {
  Object.assign(work, { actedOn: true, dirty: true });
  work.ended.clear();
  if (window.corebankActions) return window.corebankActions.invoke(name, args, { version });
  const tool = (await browserTools()).find((each) => each.name === name);
  if (!tool) return { invocation: "refused", effect: null, reason: "not_on_screen: it is no longer offered" };
  try {
    const result = await modelContext().executeTool(tool, args);
    return { invocation: "performed", effect: null, result };
  } catch (error) {
    return { invocation: "failed", effect: null, reason: String(error) };
  }
}
