"""Running the commands that gpatch suggests, as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path


def suggested(result, words):
    """The one command in the output that has these words."""
    text = result.out + result.err
    quoted = re.findall(r"(?<=\s)'((?:gpatch|git|cd) .*?)'(?=[\s.,])", text)
    commands = {*quoted, *re.findall(r"^ +(gpatch .*)", text, re.MULTILINE)}
    (command,) = [each for each in commands if words in each]
    return command


def shell(line, cwd):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        line, shell=True, cwd=cwd, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    return done.stdout
