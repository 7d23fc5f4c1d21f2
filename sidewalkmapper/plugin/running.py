"""Runs the installed command, and passes its progress to QGIS and QGIS's Cancel to it."""

import json
import os
import re
import subprocess
import threading
from pathlib import Path
from queue import Empty, SimpleQueue

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import QgsProcessingException, QgsProcessingFeedback

PYTHON_SETTING = "SIDEWALKMAPPER_PYTHON"
PROGRESS = re.compile(r"\w+: (\d+)/(\d+)(?:, .* left)?")
# QGIS points these at its own Python, GDAL and PROJ, which are not the ones that we run on.
QGIS_ONLY = ("PYTHON", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH")
CANCEL_CHECK_S = 0.2


def run(arguments: list[str], feedback: QgsProcessingFeedback) -> None:
    """No shell reads the arguments, and they are not logged: an address may hold a key."""
    process = _start(arguments)
    lines: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in process.stdout or ():
            lines.put(line)
        lines.put("")

    threading.Thread(target=listen, daemon=True).start()
    last = "sidewalkmapper stopped without a message. It may have run out of memory."
    while not feedback.isCanceled():
        try:
            line = lines.get(timeout=CANCEL_CHECK_S)
        except Empty:
            continue
        if not line:
            break
        if progress := PROGRESS.fullmatch(line.strip()):
            feedback.setProgress(100 * int(progress[1]) / int(progress[2]))
        elif line.strip():
            feedback.pushInfo(last := line.strip())
    if feedback.isCanceled():
        process.kill()
        feedback.pushInfo("Cancelled. The same settings continue from where this run stopped.")
    if process.wait() and not feedback.isCanceled():
        raise QgsProcessingException(last.removeprefix("Error: "))


def _start(arguments: list[str]) -> "subprocess.Popen[str]":
    wrote_plugin = json.loads(Path(__file__).with_name("python.json").read_text("utf-8"))
    python = ProcessingConfig.getSetting(PYTHON_SETTING) or wrote_plugin
    environment = {k: value for k, value in os.environ.items() if not k.startswith(QGIS_ONLY)}
    try:
        return subprocess.Popen(
            [python, "-P", "-X", "utf8", "-m", "sidewalkmapper", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=environment,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(
            f"Cannot start {python}: {error.strerror}. Under Options > Processing > Providers > "
            "sidewalkmapper, choose the Python that has sidewalkmapper installed."
        ) from None
