"""The prompt, on a real terminal."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

import pytest
from harness import RACE_BINARY, wait_until
from sql import rows

UP, LEFT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[D", "\x03", "\x04"


class Terminal:
    def __init__(self, lake, kind):
        self.keyboard, self.line = pty.openpty()
        fcntl.ioctl(self.line, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 120, 0, 0))
        self.modes, self.screen = termios.tcgetattr(self.line), ""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", RACE_BINARY, "sql", lake.dir],
            stdin=self.line,
            stdout=self.line,
            stderr=self.line,
            env=os.environ | {"TERM": kind},
        )
        self.expect("sql> ")

    def expect(self, text):
        while text not in self.screen:
            assert select.select([self.keyboard], [], [], 60)[0], self.screen
            self.screen += os.read(self.keyboard, 4096).decode()
        self.screen = self.screen.split(text, 1)[1]

    def type(self, keys, *answers):
        os.write(self.keyboard, keys.encode())
        for answer in answers:
            self.expect(answer)

    def assert_ends(self, status):
        assert self.process.wait(60) == status
        assert termios.tcgetattr(self.keyboard) == self.modes


@pytest.fixture
def terminal(lake, request):
    terminal = Terminal(lake, getattr(request, "param", "xterm"))
    yield terminal
    terminal.process.kill()
    terminal.process.wait()
    os.close(terminal.keyboard)
    os.close(terminal.line)


def test_editing_history_and_errors(lake, terminal):
    terminal.type("CREATE TABLE t\r", "...> ")
    terminal.type("(n INT);\r", "t v0: ", "sql> ")
    terminal.type("INSERT INTO t VALUES (1);\r", "t v1: ", "sql> ")
    terminal.type(f"{UP}{LEFT}{LEFT}7\r", "t v2: ", "sql> ")
    terminal.type("SELECT nope FROM t;\r", "line 1, column 8", "sql> ")
    terminal.type("SELECT sum(n) * 100\rFROM t;\r", "1800", "sql> ")
    terminal.type(f"{UP}\r", "1800", "sql> ")
    terminal.type(CTRL_D)
    terminal.assert_ends(0)
    assert rows(lake, "FROM t ORDER BY n") == [(1,), (17,)]


@pytest.mark.parametrize("terminal", ["xterm", "dumb"], indirect=True)
def test_no_more_is_deleted_than_was_meant(lake, terminal):
    terminal.type("CREATE TABLE t AS SELECT range = 0 AS done FROM range(3);\r", "t v0: ", "sql> ")
    terminal.type("DELETE FROM t\r", "...> ")
    terminal.type(CTRL_C, "sql> ")
    terminal.type(";SELECT 4000 + 321;\r", "4321", "sql> ")
    terminal.type("BEGN;\rDELETE FROM t;\rROLLBACK;\r", "expected SELECT", "sql> ")
    terminal.type("DELETE FROM t WHERE\tdone;\r", "t v1: ", "sql> ")
    assert rows(lake, "FROM t") == [(False,), (False,)]


def test_a_transaction_shows_in_the_prompt_and_ends_with_it(lake, terminal):
    terminal.type("BEGIN; CREATE TABLE t (n INT);\r", "sql*> ")
    terminal.type("INSERT INTO t VALUES (1);\r", "t: 1 inserted, 0 updated, 0 deleted (not committed yet)")
    terminal.type("COMMIT;\r", "t v0: 1 inserted", "sql> ")
    terminal.type("BEGIN; DELETE FROM t; SELECT nope;\r", "rolled back", "sql!> ")
    terminal.type("DELETE FROM t;\r", "end it with ROLLBACK", "sql!> ")
    terminal.type("ROLLBACK; BEGIN; DELETE FROM t;\r", "1 deleted", "sql*> ")
    terminal.type(CTRL_D, "ended inside a transaction")
    terminal.assert_ends(1)
    assert rows(lake, "FROM t") == [(1,)]


def test_ctrl_c_ends_only_the_statement(lake, terminal):
    endless = "INSERT INTO t SELECT count(*) FROM range(1_000_000_000_000_000) WHERE hash(range) = 0;"
    terminal.type(f"CREATE TABLE t (n INT); {endless}\r", "t v0: ")
    terminal.type(CTRL_C, "interrupted", "sql> ")
    terminal.type("SELECT count(*) + 4000 + 321 FROM t;\r", "4321", "sql> ")
    terminal.type("exit\r")
    terminal.assert_ends(0)


def test_sigterm_restores_the_terminal(terminal):
    wait_until(lambda: termios.tcgetattr(terminal.keyboard) != terminal.modes, "the prompt reads keys")
    terminal.process.terminate()
    terminal.assert_ends(1)
