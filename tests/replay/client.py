"""A single-page client: one address for every call, a session in storage, and a prompt before leaving."""

import json

from tests.replay.site import ACCOUNTS, PASSWORD, Reply

SCRIPT = """
let id = 0;
const later = (then, links) => links ? setTimeout(() => later(then, links - 1)) : then();
const post = (url, body) => fetch(url, {method: 'POST', body: JSON.stringify(body)});
const call = (method, params = {}) => post('/rpc', {id: ++id, method, params}).then(r => r.json())
  .then(answer => new Promise(go => later(() => go(answer), 40)));
const row = (label, value) => `<tr><th>${label}</th><td>${value}</td></tr>`;
async function signOn() { if (localStorage.session = await call('login', {word: word.value})) start(); }
async function start() {
  location.hash = 'desk';
  await call('menu');
  LISTEN;
  app.innerHTML = `<h2>Desk</h2>
    <label>Number <input id=number></label><button onclick=search()>Search</button>
    <div id=record></div>`;
  onbeforeunload = (event) => { post('/rpc', {method: 'layout.keep', params: {}}); event.preventDefault(); };
}
async function show(key, said = '') {
  const found = await call('account.read', {key});
  record.innerHTML = `<table>${row('Account', key)}${row('Holder', found.holder)}</table><p>${said}</p>
    <label>Note <input id=note></label><button onclick="save('${key}')">Save</button>`;
}
async function search() { show(await call('account.search', {text: number.value})); }
async function save(key) {
  await call('account.read', {key});
  await SAVE;
  show(key, 'The note has been saved.');
}
if (localStorage.session && location.hash) start();
else app.innerHTML = `<h2>Sign On</h2><label>Password <input id=word type=password></label>
  <button onclick=signOn()>Sign On</button>`;
"""
SAVE = "call('account.write', {key, note: note.value})"


class Client:
    """`listen` is the script that starts a poll, and `save` the one that writes."""

    def __init__(self, listen="", save=SAVE):
        self.listen, self.save = listen, save
        self.expired = False
        self.calls, self.notes, self.site = [], [], None
        self.pages = {"/": self._page, "/rpc": self._answer, "/bus": Reply("", 501)}

    def _page(self, _):
        script = SCRIPT.replace("LISTEN", self.listen).replace("SAVE", self.save)
        return f"<title>Client</title><body><div id=app></div><script>{script}</script></body>"

    def _answer(self, asked):
        sent = json.loads(asked.body)
        method, params = sent["method"], sent["params"]
        self.calls.append(method)
        self.expired &= method != "login"
        if self.expired:
            return Reply("null", 401)
        if method == "listen":
            self.site.closing.wait(60)
        if "note" in params:
            self.notes.append((params["key"], params["note"]))
        holder = ACCOUNTS.get(params.get("key"), ("",))[0]
        answers = {"login": params.get("word") == PASSWORD, "account.search": params.get("text")}
        return json.dumps(answers.get(method, {"holder": holder}))
