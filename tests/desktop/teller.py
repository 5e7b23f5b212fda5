"""A small teller's program in Qt, for the system's own Python. Its one argument is a folder.

It reads `members.json` there, and appends each deposit to `deposits.jsonl`. What `mood` holds when a button
is pressed makes it answer `late`, `crash`, `hang`, or raise an `alarm` over its answer. Other moods are
named where they act.
"""

import json
import os
import socket
import sys
import threading
import time
from functools import partial
from pathlib import Path

from PyQt5 import QtCore
from PyQt5 import QtWidgets as Qt

FOLDER = Path(sys.argv[1])


def mood():
    return (FOLDER / "mood").read_text() if (FOLDER / "mood").exists() else ""


def deposits():
    return [json.loads(line) for line in (FOLDER / "deposits.jsonl").read_text().splitlines()]


def form(parent, **fields):
    rows = Qt.QFormLayout(parent)
    for label, widget in fields.items():
        rows.addRow(label.replace("_", " ") + ":", widget)
    return rows


def button(name, action):
    made = Qt.QPushButton(name)
    made.clicked.connect(lambda _checked: action())
    return made


def sign_on():
    dialog, user, password, said = Qt.QDialog(), Qt.QLineEdit(), Qt.QLineEdit(), Qt.QLabel()
    dialog.setWindowTitle("Sign on")
    password.setEchoMode(Qt.QLineEdit.Password)

    def check():
        if (user.text(), password.text()) == ("teller1", "Tr0ub4dor"):
            dialog.accept()
        else:
            said.setText("That is the wrong password.")

    rows = form(dialog, User=user, Password=password)
    rows.addRow(said)
    rows.addRow(button("Sign on", check))
    return dialog.exec()


class Teller(Qt.QMainWindow):
    fetched = QtCore.pyqtSignal()

    def __init__(self):
        super().__init__(windowTitle="Teller")
        self.number, self.message, self.member = Qt.QLineEdit(), Qt.QLabel(), None
        self.shown = {name: Qt.QLabel() for name in ("Member", "Name", "Status", "Balance")}
        self.history = Qt.QTableWidget(0, 3)
        self.history.setHorizontalHeaderLabels(["Entry", "Memo", "Amount"])
        self.history.setEditTriggers(Qt.QTableWidget.NoEditTriggers)
        self.history.verticalScrollBar().valueChanged.connect(self.scrolled)
        self.menuBar().addMenu("&Transactions").addAction("&Deposit...", self.deposit)
        summary, tabs, page = Qt.QWidget(), Qt.QTabWidget(), Qt.QWidget()
        form(summary, **self.shown)
        tabs.addTab(summary, "Summary")
        tabs.addTab(self.history, "History")
        tabs.addTab(self.branches(), "Branches")
        self.finder, self.bar = button("Find", self.find), Qt.QProgressBar(maximum=0)
        if "--contact" in sys.argv:
            tabs.addTab(self.contact(), "Contact")
            self.message.setText("No member is open")
        search = Qt.QHBoxLayout()
        search.addWidget(self.number)
        search.addWidget(self.finder)
        rows = form(page, Member_number=search)
        rows.labelForField(search).setBuddy(self.number)
        for widget in (self.message, self.bar, tabs):
            rows.addRow(widget)
        self.bar.hide()
        self.fetched.connect(self.finish)
        self.setCentralWidget(page)
        self.resize(520, 420)
        self.statusBar()
        if "--reopens" in sys.argv:
            for label, text in zip(self.shown.values(), ("1009", "Flo Ra", "Active", "$9.00"), strict=True):
                label.setText(text)

    def branches(self):
        page, tree, manager = Qt.QWidget(), Qt.QTreeWidget(headerHidden=True), Qt.QLabel()
        north = Qt.QTreeWidgetItem(tree, ["North"])
        for number in range(1, 41):
            Qt.QTreeWidgetItem(north, [f"Branch {number}"])
        tree.itemClicked.connect(lambda item: manager.setText(f"M-{item.text(0)[7:]}"))
        form(page, Manager=manager).addRow(tree)
        return page

    def contact(self):
        page, phone = Qt.QWidget(), Qt.QLineEdit()

        def load():
            lines = (FOLDER / "phones.txt").read_text().splitlines()
            phone.setText(dict(map(str.split, lines)).get(self.number.text(), ""))

        def change(new):
            if mood() != "forgets":
                with (FOLDER / "phones.txt").open("a") as file:
                    print(self.shown["Member"].text(), new, file=file)
            self.statusBar().showMessage("The contact has been saved.")

        self.finder.clicked.connect(load)
        save = button("Save", lambda: change(phone.text()))
        save.setEnabled(False)
        phone.textChanged.connect(lambda text: save.setEnabled(bool(text)))
        rows = form(page, Phone=phone)
        rows.addRow(save)
        rows.addRow(button("Remove phone", lambda: change("removed")))
        return page

    def find(self):
        if mood() == "crash":
            os._exit(1)
        time.sleep(3600 if mood() == "hang" else 0)
        said = {"searching": "Searching...", "stuck": "Searching...", "down": "The host is down."}
        if mood() in said:
            self.message.setText(said[mood()])
        if mood() not in ("stuck", "down"):
            delay = {"late": 700, "later": 2200, "searching": 2200}.get(mood(), 0)
            QtCore.QTimer.singleShot(delay, self.answer)

    def scrolled(self, at):
        if mood() == "in parts" and at == self.history.verticalScrollBar().maximum():
            QtCore.QTimer.singleShot(500, lambda: self.list_entries(self.entries))

    def list_entries(self, entries):
        self.history.setRowCount(len(entries))
        for row, (memo, amount) in enumerate(entries):
            for column, text in enumerate((f"E{row + 1}", memo, f"${amount:,.2f}")):
                self.history.setItem(row, column, Qt.QTableWidgetItem(text))

    def answer(self):
        number = self.number.text()
        self.member = json.loads((FOLDER / "members.json").read_text()).get(number)
        if "--contact" not in sys.argv:
            self.message.setText("" if self.member else "There is no such member.")
        elif self.member:
            self.message.setText(f"Member {number}")
        else:
            Qt.QMessageBox.information(self, "Teller", f"Member {number} was not found.")
        if mood() == "offline":
            self.statusBar().showMessage("Only this branch was searched")
        member = self.member or {"name": "", "status": "", "entries": 0}
        own = [(each["memo"], each["amount"]) for each in deposits() if each["member"] == number]
        entries = [("Dividend", 1.0)] * member["entries"] + own
        said = (number, member["name"], member["status"], f"${sum(amount for _, amount in entries):,.2f}")
        for label, text in zip(self.shown.values(), said, strict=True):
            if label is self.shown["Balance"] and mood() == "late balance":
                QtCore.QTimer.singleShot(2000, partial(label.setText, text))
            elif label is self.shown["Balance"] and mood() == "zero first":
                label.setText("$0.00")
                QtCore.QTimer.singleShot(500, partial(label.setText, text))
            elif label is self.shown["Balance"] and mood() == "no balance":
                self.statusBar().showMessage("The ledger did not answer")
            else:
                label.setText(text if self.member else "")
        self.history.setRowCount(0)
        self.entries = entries
        if mood() == "late rows":
            QtCore.QTimer.singleShot(5000, self.finish)
            return
        self.list_entries(entries[:30] if mood().startswith("in parts") else entries)
        self.go_on(mood().removeprefix("in parts, "))
        if mood() == "alarm":
            Qt.QMessageBox.warning(self, "Host", "The host is down, so these figures are old.")

    def go_on(self, sign):
        """The rest of the entries come after 3 s, and until then only this sign tells of them."""
        signs = {
            "bar": self.bar.show,
            "words": lambda: self.message.setText("Daten werden geladen"),
            "button": lambda: self.finder.setEnabled(False),
        }
        if sign in signs:
            signs[sign]()
            QtCore.QTimer.singleShot(3000, self.finish)
        elif sign == "call":
            threading.Thread(target=self.call_the_host).start()
        elif sign == "growing" and (count := self.history.rowCount()) < len(self.entries):
            self.list_entries(self.entries[: count + 1])
            QtCore.QTimer.singleShot(500, lambda: self.go_on(sign))
        elif sign == "fading":
            self.statusBar().showMessage("The archive did not answer", 9000)
        elif sign == "cut off":
            self.message.setText("The line dropped after 30 entries")

    def call_the_host(self):
        with socket.create_server(("127.0.0.1", 0)) as host, socket.socket() as line:
            line.connect(host.getsockname())
            line.send(b"more")
            time.sleep(3)
            self.fetched.emit()

    def finish(self):
        self.list_entries(self.entries)
        self.bar.hide()
        self.message.clear()
        self.finder.setEnabled(True)

    def deposit(self):
        dialog, number = Qt.QDialog(self, windowTitle="Deposit"), self.shown["Member"].text()
        account, amount, memo = Qt.QComboBox(), Qt.QDoubleSpinBox(maximum=9999), Qt.QLineEdit()
        account.addItems(["Checking", "Savings", "Holiday Club"])
        rows = form(dialog, Member=Qt.QLabel(number), Account=account, Amount=amount, Memo=memo)
        rows.addRow(Qt.QCheckBox("Reverse", checked=mood() == "ticked"))
        rows.addRow(button("Post", dialog.accept))
        accepted = dialog.exec()
        if accepted and "--asks" in sys.argv:
            accepted = Qt.QMessageBox.question(self, "Sure", "Is the cash counted?") == Qt.QMessageBox.Yes
        if accepted and mood() == "takes it back":
            box = Qt.QMessageBox(Qt.QMessageBox.Information, "Posted", "The deposit was posted as D0001.")
            QtCore.QTimer.singleShot(1000, lambda: box.setText("The host has refused the deposit."))
            box.exec()
        elif accepted and mood() == "fails afterwards":
            Qt.QMessageBox.information(self, "Posted", "The deposit was posted as D0001.")
            Qt.QMessageBox.critical(self, "Posted", "The commit has failed.")
        elif accepted:
            entry = {"account": account.currentText(), "amount": amount.value(), "memo": memo.text()}
            with (FOLDER / "deposits.jsonl").open("a") as file:
                print(json.dumps({"member": number, **entry}), file=file)
            if mood() == "crash after posting":
                os._exit(1)
            Qt.QMessageBox.information(self, "Posted", f"The deposit was posted as D{len(deposits()):04}.")


application = Qt.QApplication(["teller"])
if "--signed-on" in sys.argv or sign_on():
    window = Teller()
    window.show()
    application.exec()
