// The approval queue. Its buttons and its declared actions run the same functions.
(() => {
  "use strict";
  const { define, bind, Refusal } = window.corebankActions;
  const ui = (name) => document.querySelector(`[data-ui="${name}"]`);
  const control = (name) => document.querySelector(`[name="${name}"]`);
  const field = (name) => document.querySelector(`[data-field="${name}"]`);
  const money = (amount) => Number(amount).toLocaleString("en-US", { style: "currency", currency: "USD" });
  const view = { loading: false, branch: null, requests: [], selected: null, problem: "" };

  function row(request) {
    const tr = document.createElement("tr");
    const { request_number, member_number, type, amount, status } = request;
    for (const text of [request_number, member_number, type, money(amount), status]) {
      tr.insertCell().textContent = text;
    }
    tr.cells[3].align = "right";
    const button = ui("request-list").querySelector("template").content.firstChild.cloneNode();
    button.disabled = view.loading;
    button.onclick = () => select.perform({ request_number });
    tr.insertCell().append(button);
    return tr;
  }

  function render() {
    const { loading, requests, selected, problem } = view;
    control("filter").disabled = loading;
    control("approve").disabled = control("decline").disabled = loading || selected?.status !== "Pending";
    field("count").textContent = requests.length;
    ui("message").hidden = !problem;
    ui("message").textContent = problem;
    ui("request-list").hidden = !requests.length;
    ui("request-list").querySelector("tbody").replaceChildren(...requests.map(row));
    ui("request-detail").hidden = !selected;
    const shown = selected ? { ...selected, amount: money(selected.amount) } : {};
    for (const cell of ui("request-detail").querySelectorAll("[data-field]")) {
      cell.textContent = shown[cell.dataset.field] ?? "";
    }
  }

  function update(changes) {
    Object.assign(view, changes);
    render();
  }

  function refuse(problem) {
    update({ problem });
    throw new Refusal(problem);
  }

  async function ask(method, path, fields) {
    const sent = new URLSearchParams(fields);
    update({ loading: true, problem: "" });
    let answer;
    try {
      const url = `/approvals/${path}`;
      const asked = method === "GET" ? fetch(`${url}?${sent}`) : fetch(url, { method, body: sent });
      const response = await asked;
      if (response.redirected) location.assign(response.url);
      answer = await response.json();
    } catch (error) {
      update({ loading: false, problem: "The host did not answer. Check the request before you try again." });
      throw error;
    }
    update({ loading: false });
    return answer.refusal ? refuse(answer.refusal) : answer.data;
  }

  async function filterRequests({ branch }) {
    update({ branch: null, requests: [], selected: null });
    control("branch").value = branch;
    if (!control("branch").value) refuse("Choose one of the listed branches.");
    update({ branch, requests: await ask("GET", "list", { branch }) });
    return { branch, count: view.requests.length };
  }

  async function selectRequest({ request_number }) {
    update({ selected: null });
    if (!view.requests.some((each) => each.request_number === request_number)) {
      refuse("No request in this list matches that number.");
    }
    update({ selected: await ask("GET", "request", { number: request_number }) });
    return view.selected;
  }

  async function decide(verb, { request_number }) {
    if (request_number !== view.selected.request_number) refuse("That is not the selected request.");
    const selected = await ask("POST", verb, { number: request_number });
    const requests = view.requests.map((each) => (each.request_number === request_number ? selected : each));
    update({ selected, requests });
    return selected;
  }

  const takes = (name, description) => ({
    type: "object",
    properties: { [name]: { type: "string", description } },
    required: [name],
    additionalProperties: false,
  });
  const byNumber = takes("request_number", "The request's number");
  const state = () => view;

  define({
    name: "filter_requests",
    description: "Filter the approval queue to the requests of one branch.",
    inputSchema: takes("branch", "The branch's name"),
    consequence: "read",
  });
  const filter = bind("filter_requests", {
    element: control("filter"),
    when: () => control("branch").length > 0,
    state,
    run: filterRequests,
  });
  ui("request-filter").onsubmit = (event) => {
    event.preventDefault();
    filter.perform({ branch: control("branch").value });
  };

  define({
    name: "select_request",
    description: "Select one of the listed requests and show its details.",
    inputSchema: byNumber,
    consequence: "read",
  });
  const select = bind("select_request", {
    element: ui("request-list"),
    when: () => !view.loading,
    state,
    run: selectRequest,
  });

  for (const { verb, status, description, principals } of [
    { verb: "approve", status: "Approved", description: "Approve the selected request." },
    { verb: "decline", status: "Declined", description: "Decline the selected request.", principals: [] },
  ]) {
    const name = `${verb}_request`;
    define({ name, description, inputSchema: byNumber, consequence: "irreversible", principals });
    const action = bind(name, {
      element: control(verb),
      state,
      run: (args) => decide(verb, args),
      verify: () => field("status").textContent === status,
    });
    control(verb).onclick = () => action.perform({ request_number: view.selected.request_number });
  }

  function tick() {
    const waiting = 1 + Math.floor(Math.random() * 9);
    ui("ticker").textContent = `Host time ${new Date().toLocaleTimeString("en-US")}, ${waiting} jobs queued`;
  }
  tick();
  setInterval(tick, 250);

  ask("GET", "branches", {}).then((branches) => {
    control("branch").append(new Option("-- Select --", ""), ...branches.map((name) => new Option(name)));
  });
})();
