"""Firefox, driven by its own protocol, Marionette. Playwright drives only its own build."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import time

PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Firefox:
    def __init__(self, stream):
        self.stream, self.numbers = stream, itertools.count()
        self.receive()
        self.send("NewSession", timeouts={"implicit": 60_000})

    def receive(self):
        length = b"".join(
            itertools.takewhile(bytes.isdigit, iter(lambda: self.stream.read(1), b""))
        )
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, next(self.numbers), f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert error is None, error
        return result

    def open(self, path, view, selection):
        """Goes to a view of a report, and waits until it is drawn."""
        self.send("Navigate", url=f"{path.as_uri()}#view={view}&{selection}")
        self.send(
            "FindElement", using="css selector", value=f"main[data-view={view}][aria-busy=false]"
        )

    def run(self, script, *arguments):
        return self.send("ExecuteScript", script=script, args=arguments)["value"]


@contextlib.contextmanager
def running_firefox(program, folder):
    """Firefox without a network, and with all that it writes in ``folder``."""
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in PREFERENCES.items())
    (folder / "user.js").write_text("\n".join(lines))
    command = [
        program,
        "--headless",
        "--marionette",
        "--offline",
        "--no-remote",
        "--profile",
        folder,
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HOME": str(folder)}, **quiet) as process:
        try:
            port, deadline = folder / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, (
                    "Firefox did not start"
                )
                time.sleep(0.1)
            address = ("127.0.0.1", int(port.read_text()))
            with (
                socket.create_connection(address, 120) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
